/* Cgroups and devices, mocked as trees of files. */
#include "numa/common.h"
#include "numa/machine.h"

#include <bthread/bthread.h>

#include <criterion/criterion.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char root[PATH_MAX];

static void enter_scratch_folder(void)
{
    (void)snprintf(root, sizeof root, "%s/numa-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    CHECK(mkdtemp(root));
    CHECK_OK(chdir(root));
    CHECK(getcwd(root, sizeof root));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_scratch_folder(void)
{
    CHECK_OK(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
}

TestSuite(quota, .init = enter_scratch_folder, .fini = remove_scratch_folder, .timeout = 60);
TestSuite(device, .init = enter_scratch_folder, .fini = remove_scratch_folder, .timeout = 60);

static void write_file(const char *path, const char *text)
{
    char folder[PATH_MAX];
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        (void)snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        CHECK(mkdir(folder, 0700) == 0 || errno == EEXIST);
    }
    FILE *file = fopen(path, "we");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* In thousandths of a CPU. The mocked mount points are relative to the scratch folder. */
static int quota(void)
{
    return (int)(btu_cgroup_cpu_quota(".") * 1000);
}

#define V2_MOUNT "30 25 0:26 / v2 rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"

Test(quota, half_a_cpu_in_version_2)
{
    write_file("mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n" V2_MOUNT);
    write_file("cgroup", "0::/app\n");
    write_file("v2/app/cpu.max", "max 100000\n");
    CHECK_EQ(quota(), 0);
    write_file("v2/app/cpu.max", "50000 100000\n");
    CHECK_EQ(quota(), 500);
}

Test(quota, the_tightest_parent_counts)
{
    write_file("mountinfo", V2_MOUNT);
    write_file("cgroup", "0::/a/b:c/d\n");
    write_file("v2/a/b:c/d/cpu.max", "800000 100000\n");
    write_file("v2/a/cpu.max", "150000 50000\n");
    write_file("v2/cpu.max", "400000 100000\n");
    write_file("cpu.max", "1000 100000\n");
    CHECK_EQ(quota(), 3000);
}

Test(quota, a_cgroup_namespace_has_its_limit_at_the_mount_point)
{
    write_file("mountinfo", V2_MOUNT);
    write_file("cgroup", "0::/\n");
    write_file("v2/cpu.max", "200000 100000\n");
    CHECK_EQ(quota(), 2000);
}

Test(quota, version_1_in_a_container_beside_version_2)
{
    write_file("mountinfo",
               V2_MOUNT "31 25 0:27 /docker/x set rw - cgroup cgroup rw,cpuset\n"
                        "32 25 0:28 /docker/x my\\040cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
    write_file("cgroup", "5:cpuset:/docker/x/other\n4:cpu,cpuacct:/docker/x/job\n0::/\n");
    write_file("my cpu/job/cpu.cfs_quota_us", "-1\n");
    write_file("my cpu/job/cpu.cfs_period_us", "100000\n");
    CHECK_EQ(quota(), 0);
    write_file("my cpu/cpu.cfs_quota_us", "250000\n");
    write_file("my cpu/cpu.cfs_period_us", "100000\n");
    CHECK_EQ(quota(), 2500);
}

Test(quota, a_mount_of_another_group_does_not_count)
{
    write_file("mountinfo", "30 25 0:26 /app v2 rw - cgroup2 cgroup2 rw\n");
    write_file("v2/cpu.max", "100000 100000\n");
    write_file("cgroup", "0::/apple\n");
    CHECK_EQ(quota(), 0);
    write_file("cgroup", "0::/app\n");
    CHECK_EQ(quota(), 1000);
}

Test(quota, two_dots_lead_out_of_a_namespace_but_may_start_a_name)
{
    write_file("mountinfo", V2_MOUNT);
    write_file("v2/cpu.max", "100000 100000\n");
    write_file("cgroup", "0::/..\n");
    CHECK_EQ(quota(), 0);
    write_file("cgroup", "0::/../app\n");
    CHECK_EQ(quota(), 0);
    write_file("cgroup", "0::/..app\n");
    CHECK_EQ(quota(), 1000);
}

enum { CANNOT_CHROOT = 77 };

static void find_two_cpus_under_a_mocked_root(void *unused)
{
    (void)unused;
    static struct machine machine;
    if (chroot(".") != 0 && (unshare(CLONE_NEWUSER) != 0 || chroot(".") != 0))
        _exit(CANNOT_CHROOT);
    btu_machine_read(&machine);
    CHECK_EQ(machine.cpu_quota, 2);
    _exit(0); /* a leak checker would need the real /proc */
}

/* The kernel then refuses to open /proc/self/mountinfo. */
Test(quota, is_found_after_the_main_thread_has_exited)
{
    write_file("proc/self/cgroup", "0::/\n");
    write_file("proc/thread-self/cgroup", "0::/\n");
    write_file("proc/thread-self/mountinfo", V2_MOUNT);
    write_file("v2/cpu.max", "200000 100000\n");
    child_t child = run_in_child(find_two_cpus_under_a_mocked_root, NULL);
    if (child.exit_code == CANNOT_CHROOT)
        cr_skip_test("chroot is not permitted");
    CHECK_CHILD_OK(child);
}

Test(quota, missing_or_malformed_files_mean_no_limit)
{
    CHECK_EQ(quota(), 0);
    write_file("mountinfo", "\n - \n1 2 - cgroup2\n1 2 3 4 5 - cgroup\n" V2_MOUNT);
    CHECK_EQ(quota(), 0);
    write_file("cgroup", "nonsense\n:\n0::/app");
    write_file("v2/app/cpu.max", "50000 0");
    CHECK_EQ(quota(), 0);
    write_file("v2/app/cpu.max", "50000 100000");
    CHECK_EQ(quota(), 500);
}

Test(device, a_nodes_files_with_sparse_numbers_and_many_cpus)
{
    static struct machine machine = {.present = {[0] = true, [8] = true, [252] = true}};
    write_file("node8/cpumap", "1,00000000,80000002\n");
    write_file("node8/distance", "40 10 80\n");
    btu_machine_read_node(&machine, 8, "node8");
    btu_machine_read_node(&machine, 252, "hidden");
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        CHECK_EQ(machine.node_of_cpu[cpu], cpu == 1 || cpu == 31 || cpu == 64 ? 8 : 0);
    CHECK_EQ(machine.distance[8][0], 40);
    CHECK_EQ(machine.distance[8][252], 80);
    CHECK_EQ(machine.distance[252][8], 0);
}

Test(device, a_partition_has_its_controllers_node)
{
    write_file("pci/numa_node", "3\n");
    write_file("pci/nvme/numa_node", "-1\n");
    write_file("pci/nvme/disk/part/dev", "259:1\n");
    CHECK_OK(symlink("pci/nvme/disk/part", "259:1"));
    CHECK_EQ(btu_sysfs_node("259:1"), 3);
    CHECK_EQ(btu_sysfs_node("259:2"), NO_NODE);
}

static void make_volume_on_node_1(void)
{
    write_file("pci/numa_node", "1\n");
    write_file("pci/disk/dev", "8:0\n");
    write_file("virtual/md0/md0p1/dev", "259:0\n");
    CHECK_OK(mkdir("virtual/md0/slaves", 0700));
    CHECK_EQ(btu_sysfs_node("virtual/md0"), NO_NODE);
    CHECK_OK(symlink("../../../pci/disk", "virtual/md0/slaves/disk"));
}

Test(device, a_volume_and_its_partitions_have_the_node_of_a_disk_below)
{
    make_volume_on_node_1();
    CHECK_EQ(btu_sysfs_node("virtual/md0"), 1);
    CHECK_EQ(btu_sysfs_node("virtual/md0/md0p1"), 1);
}

static void *look_up_volume_from_a_large_frame(void *unused)
{
    volatile char frame[2048];
    frame[0] = 1;
    CHECK_EQ(btu_sysfs_node("virtual/md0"), frame[0]);
    return unused;
}

Test(device, a_lookup_fits_the_smallest_stack)
{
    make_volume_on_node_1();
    bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
    CHECK_OK(bthread_attr_setstacksize(&attr, (size_t)16 * 1024));
    bthread_t id;
    CHECK_OK(bthread_start_background(&id, &attr, look_up_volume_from_a_large_frame, NULL));
    CHECK_OK(bthread_join(id, NULL));
}
