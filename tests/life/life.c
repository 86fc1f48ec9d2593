#include "life/life.h"

#include <bthread/stats.h>
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void configure(const char *name, const char *value)
{
    CHECK_OK(bthread_configure(name, value));
}

uint64_t statistic(const char *name)
{
    uint64_t value;
    CHECK_OK(bthread_stat(name, BTHREAD_NODE_ANY, &value));
    return value;
}

bthread_t start(const bthread_attr_t *attr, body_t *body, void *argument)
{
    bthread_t id;
    CHECK_OK(bthread_start_background(&id, attr, body, argument));
    return id;
}

void start_each(bthread_t *ids, int count, const bthread_attr_t *attr, body_t *body, void *argument)
{
    for (int i = 0; i < count; i++)
        ids[i] = start(attr, body, argument);
}

void join_each(const bthread_t *ids, int count)
{
    for (int i = 0; i < count; i++)
        CHECK_OK(bthread_join(ids[i], NULL));
}

void run(const bthread_attr_t *attr, body_t *body, void *argument)
{
    CHECK_OK(bthread_join(start(attr, body, argument), NULL));
}

void *do_nothing(void *unused)
{
    return unused;
}

void *wait_at_gate(void *argument)
{
    struct gate *gate = argument;
    gate->arrived++;
    CHECK_OK(bthread_sem_wait(&gate->passes));
    return NULL;
}

int count_descriptors(const char *kind)
{
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder != NULL);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[256] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0)
            count += strstr(target, kind) != NULL;
    }
    closedir(folder);
    return count;
}

int count_library_descriptors(void)
{
    return count_descriptors("anon_inode:");
}

long process_status(const char *field)
{
    FILE *status = fopen("/proc/self/status", "re");
    CHECK(status != NULL);
    char line[256];
    do
        CHECK(fgets(line, sizeof line, status) != NULL);
    while (strncmp(line, field, strlen(field)) != 0);
    fclose(status);
    return strtol(line + strlen(field), NULL, 10);
}

void check_contains(const char *file, int line, const char *text, const char *part)
{
    if (!strstr(text, part))
        check_failed(file, line, "no \"%s\" in: %s", part, text);
}
