/* What kvd makes of the directory that it finds. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kvd-src/log.h"
#include "kvd/load.h"

#define FIRST_LOG "data/00-00000000.log"
#define SECOND_LOG "data/00-00000001.log"

/* write_keys gives each key a frame of this size. */
enum {
    VALUE_SIZE = 200,
    FIRST_FRAME = sizeof(struct log_header),
    FRAME = FRAME_HEADER + RECORD_HEADER + 1 + VALUE_SIZE,
};

TestSuite(recovery, .init = enter_scratch, .fini = leave_scratch, .timeout = 120);

static struct server server = {.options = {"--shards", "1", "--segment-size", "1k"}};

/* Starts the server and sets one key for each letter. Five fill a segment. */
static void write_keys(const char *letters)
{
    server_start(&server);
    struct connection connection = connect_to(&server);
    for (; *letters; letters++) {
        CHECK(send_set(&connection, (char[]){*letters, '\0'}, VALUE_SIZE));
        expect(&connection, NULL, "+OK");
    }
    disconnect(&connection);
}

static void ask(const char *command, const char *expected)
{
    struct connection connection = connect_to(&server);

    expect(&connection, command, expected);
    disconnect(&connection);
}

static void flip_byte(const char *path, off_t offset)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    char byte;

    CHECK_EQ(pread(fd, &byte, 1, offset), 1);
    byte ^= 0x40;
    CHECK_EQ(pwrite(fd, &byte, 1, offset), 1);
    close(fd);
}

/* The refusal must change nothing: with the byte put back, the next one starts from there. */
static void check_damage_refused(const char *path, off_t offset, int reported, const char *why)
{
    char text[128];

    snprintf(text, sizeof text, "%s: offset %d: %s", path, reported, why);
    flip_byte(path, offset);
    check_refused(server, text);
    flip_byte(path, offset);
}

Test(recovery, torn_tail_is_dropped_and_the_log_goes_on)
{
    write_keys("abc");
    server_kill(&server);
    CHECK_OK(truncate(FIRST_LOG, FIRST_FRAME + 3 * FRAME - 1));
    write_keys("d");
    CHECK(strstr(server_messages(), "dropping a torn tail"));
    server_kill(&server);

    server_start(&server);
    CHECK(!strstr(server_messages(), "torn"));
    ask("DBSIZE\n", ":3");
    ask("GET c\n", "$-1");
    server_stop(&server);
}

Test(recovery, damage_is_refused_with_file_and_offset)
{
    enum { SECOND = FIRST_FRAME + FRAME, FIFTH = FIRST_FRAME + 4 * FRAME };

    write_keys("abcdefg");
    server_stop(&server);
    check_damage_refused(FIRST_LOG, 0, 0, "not a kvd log");
    check_damage_refused(FIRST_LOG, 8, 0, "unknown format version");
    check_damage_refused(FIRST_LOG, 20, 0, "damaged header");
    check_damage_refused(FIRST_LOG, FIFTH + 99, FIFTH + FRAME_HEADER, "damaged record");
    check_damage_refused(SECOND_LOG, FIRST_FRAME + 6, FIRST_FRAME, "damaged frame");
    /* The very last commit, which a clean exit has sealed. */
    check_damage_refused(SECOND_LOG, SECOND + 99, SECOND + FRAME_HEADER, "damaged record");
    check_damage_refused("data/manifest", 8, 8, "unknown format version");
    check_damage_refused("data/manifest", 16, 0, "damaged");

    server_start(&server);
    ask("DBSIZE\n", ":7");
    server_stop(&server);
    CHECK_OK(truncate(FIRST_LOG, FIFTH));
    check_refused(server, FIRST_LOG ": offset 928: the end of the file is missing");
}

Test(recovery, missing_file_is_refused)
{
    static const char *const files[] = {FIRST_LOG, SECOND_LOG, "data/manifest"};

    write_keys("abcdefg");
    server_stop(&server);
    for (int i = 0; i < 3; i++) {
        CHECK_OK(rename(files[i], "elsewhere"));
        check_refused(server, files[i]);
        CHECK_OK(rename("elsewhere", files[i]));
    }
}

Test(recovery, damage_while_running_is_neither_served_nor_copied)
{
    write_keys("abcdefg");
    flip_byte(FIRST_LOG, FIRST_FRAME + 99);
    ask("GET a\n", "-ERR read failed: damaged record");
    ask("COMPACT\n", "+Compaction started");
    WAIT_UNTIL(strstr(server_messages(), "offset 40: cannot compact: damaged record"));
    server_stop(&server);
    CHECK_OK(access(FIRST_LOG, F_OK));
}

Test(recovery, segment_stays_if_its_copies_fail)
{
    write_keys("abcdef");
    server_stop(&server);
    server.file_size_limit = 1024;
    server_start(&server);
    ask("COMPACT\n", "+Compaction started");
    WAIT_UNTIL(strstr(server_messages(), "cannot compact"));
    server_kill(&server);

    server_start(&server);
    ask("DBSIZE\n", ":6");
    server_kill(&server);
}

Test(recovery, deleted_key_stays_deleted_after_compaction)
{
    write_keys("abcde");
    CHECK_OK(link(FIRST_LOG, "kept"));
    ask("DEL a\n", ":1");
    server_stop(&server);
    write_keys("fghijk");
    ask("COMPACT\n", "+Compaction started");
    WAIT_UNTIL(access(SECOND_LOG, F_OK) != 0);
    server_kill(&server);

    /* Even if the old value's unlink never reached the disk, and the delete's did. */
    CHECK_OK(link("kept", FIRST_LOG));
    server_start(&server);
    ask("GET a\n", "$-1");
    ask("DBSIZE\n", ":10");
    server_stop(&server);
}

Test(recovery, compaction_gives_space_back_unasked)
{
    glob_t logs;

    write_keys("abcdefghijklmnopqrstuvwxyz");
    ask("DEL b c d e f g h i j k l m n o p q r s t u v w x y z\n", ":25");
    WAIT_UNTIL(server_info(&server, "log_bytes=") < 8 * FRAME);
    server_stop(&server);
    CHECK_OK(glob("data/*.log", 0, NULL, &logs));
    CHECK_LE(logs.gl_pathc, 2);
    globfree(&logs);

    server_start(&server);
    ask("DBSIZE\n", ":1");
    server_stop(&server);
}

Test(recovery, second_server_is_refused)
{
    write_keys("a");
    check_refused(server, "data: in use by another kvd");
    ask("SET b 1\n", "+OK");
    server_stop(&server);
}

Test(recovery, bad_options_are_refused)
{
    write_keys("a");
    server_stop(&server);
    check_refused((struct server){.options = {"--shards", "2"}}, "made with --shards 1");
    check_refused((struct server){.options = {"--port", "65536"}}, "--port takes a number");
    check_refused((struct server){.options = {"--segment-size", "4x"}}, "not '4x'");
    check_refused((struct server){.dir = "data/manifest"}, "Not a directory");
    server.options[3] = "64 KiB";
    write_keys("b");
    server_stop(&server);
}

Test(recovery, data_opens_with_another_number_of_simulated_nodes)
{
    static struct load load;
    char topologies[3][64];
    int cpu = sched_getcpu();

    sprintf(topologies[0], "BTHREAD_TOPOLOGY=%d;%d", cpu, cpu);
    sprintf(topologies[1], "BTHREAD_TOPOLOGY=%d", cpu);
    sprintf(topologies[2], "BTHREAD_TOPOLOGY=%d;%d;%d", cpu, cpu, cpu);
    for (int i = 0; i < 3; i++) {
        struct server moved = {.env = {topologies[i], "BTHREAD_CONCURRENCY=3"}};
        server_start(&moved);
        /* The two shards that the first start made lie on nodes 0 and 1, if there is a node 1. */
        CHECK_EQ(server_info(&moved, "shard1:node="), i != 1);
        load_verify(&load, &moved);
        load_start(&load, &moved);
        WAIT_UNTIL(load.acknowledged > 200L * (i + 1));
        load.stop = true;
        load_join(&load);
        server_stop(&moved);
    }
}
