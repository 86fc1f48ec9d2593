/* The CPU quota, from cgroups of version 1, version 2, or a mixture. */
#include "numa/machine.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum version { VERSION_1, VERSION_2, VERSIONS };

struct mount {
    enum version version;
    char *root; /* the group that the mount point shows */
    char *point;
};

static FILE *open_in(const char *directory, const char *name)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", directory, name);
    return fopen(path, "re");
}

static bool lists_cpu(char *controllers)
{
    while (controllers) {
        if (strcmp(strsep(&controllers, ",\n"), "cpu") == 0)
            return true;
    }
    return false;
}

/* Lines are "ID:CONTROLLERS:GROUP"; version 2 has no controllers. */
static void read_groups(const char *proc, char *groups[VERSIONS])
{
    FILE *file = open_in(proc, "cgroup");
    if (!file)
        return;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (!rest)
            continue;
        enum version version = *controllers ? VERSION_1 : VERSION_2;
        if (!groups[version] && (version == VERSION_2 || lists_cpu(controllers)))
            groups[version] = strndup(rest, strcspn(rest, "\n"));
    }
    free(line);
    (void)fclose(file);
}

/* mountinfo writes a space as \040. */
static char *unescape(char *path)
{
    char *out = path;
    for (const char *in = path; *in; out++) {
        if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out = (char)((in[1] - '0') * 64 + (in[2] - '0') * 8 + (in[3] - '0'));
            in += 4;
        } else {
            *out = *in++;
        }
    }
    *out = '\0';
    return path;
}

/* Lines are "ID PARENT DEVICE ROOT POINT OPTIONS... - TYPE SOURCE CONTROLLERS". */
static bool parse_mount(char *line, struct mount *mount)
{
    char *tail = strstr(line, " - ");
    if (!tail)
        return false;
    *tail = '\0';
    tail += strlen(" - ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (strcmp(type, "cgroup2") == 0)
        mount->version = VERSION_2;
    else if (strcmp(type, "cgroup") == 0 && lists_cpu(tail))
        mount->version = VERSION_1;
    else
        return false;

    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    char *root = strsep(&line, " ");
    if (!line)
        return false;
    mount->root = unescape(root);
    mount->point = unescape(strsep(&line, " "));
    return true;
}

static double tighter(double quota, double other)
{
    return quota == 0 || (other != 0 && other < quota) ? other : quota;
}

static double own_quota(const char *directory, enum version version)
{
    long long limit[2] = {0, 0}; /* run time and period; "max" and -1 mean none */
    if (version == VERSION_2) {
        btu_read_numbers(directory, "cpu.max", limit, 2);
    } else {
        btu_read_numbers(directory, "cpu.cfs_quota_us", &limit[0], 1);
        btu_read_numbers(directory, "cpu.cfs_period_us", &limit[1], 1);
    }
    return limit[0] > 0 && limit[1] > 0 ? (double)limit[0] / (double)limit[1] : 0;
}

/* A group outside the cgroup namespace starts with a component "..". */
static bool leads_upwards(const char *path)
{
    return strcmp(path, "/..") == 0 || strncmp(path, "/../", strlen("/../")) == 0;
}

/* The tightest quota from the group up to the mount point, if this mount shows the group. */
static double quota_in_mount(const struct mount *mount, const char *group)
{
    size_t hidden = strcmp(mount->root, "/") == 0 ? 0 : strlen(mount->root);
    if (strncmp(group, mount->root, hidden) != 0 || (group[hidden] && group[hidden] != '/') ||
        leads_upwards(group + hidden))
        return 0;
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s%s", mount->point, group + hidden) >= (int)sizeof path)
        return 0;

    double quota = 0;
    const char *below_point = path + strlen(mount->point);
    for (char *end = path + strlen(path); end; end = strrchr(below_point, '/')) {
        *end = '\0';
        quota = tighter(quota, own_quota(path, mount->version));
    }
    return quota;
}

double btu_cgroup_cpu_quota(const char *proc)
{
    FILE *mounts = open_in(proc, "mountinfo");
    if (!mounts)
        return 0;
    char *groups[VERSIONS] = {NULL, NULL};
    read_groups(proc, groups);

    double quota = 0;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, mounts) > 0;) {
        struct mount mount;
        if (parse_mount(line, &mount) && groups[mount.version])
            quota = tighter(quota, quota_in_mount(&mount, groups[mount.version]));
    }
    free(line);
    free(groups[VERSION_1]);
    free(groups[VERSION_2]);
    (void)fclose(mounts);
    return quota;
}
