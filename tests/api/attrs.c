#include "api/common.h"

#include <string.h>

TestSuite(attrs, .timeout = 60);

/* Programs written for brpc store and compare these numbers. */
_Static_assert(ESTOP == -20 && BTHREAD_TAG_INVALID == -1 && BTHREAD_TAG_DEFAULT == 0, "");
_Static_assert(BTHREAD_STACKTYPE_PTHREAD == 1 && BTHREAD_STACKTYPE_LARGE == 4, "");
_Static_assert(BTHREAD_NOSIGNAL == 32 && BTHREAD_GLOBAL_PRIORITY == 256, "");

static bthread_attr_t attr_of_new_thread(const bthread_attr_t *attr)
{
    static bthread_sem_t gate;
    bthread_attr_t seen;
    bthread_t id = start_with(attr, wait_at_gate, &gate);
    CHECK_OK(bthread_getattr(id, &seen));
    open_gate(&gate);
    join(id);
    bthread_attr_t after;
    CHECK_ERRNO(bthread_getattr(id, &after), EINVAL);
    return seen;
}

Test(attrs, init_and_null_mean_normal)
{
    bthread_attr_t attr;
    memset(&attr, 0xff, sizeof(attr));
    CHECK_OK(bthread_attr_init(&attr));
    CHECK_EQ(attr.stack_type, BTHREAD_STACKTYPE_NORMAL);
    CHECK_EQ(attr.tag, BTHREAD_TAG_INVALID);
    CHECK(!attr.flags && !attr.keytable_pool && !attr.name[0] && !attr.stack_size);
    CHECK_OK(bthread_attr_destroy(&attr));
    CHECK_EQ(attr_of_new_thread(NULL).stack_type, BTHREAD_STACKTYPE_NORMAL);
}

TEST_EACH_CALLER(attrs, getattr_reports_what_was_asked_for)
{
    bthread_keytable_pool_t pool;
    CHECK_OK(bthread_keytable_pool_init(&pool));
    bthread_attr_t attr = BTHREAD_ATTR_SMALL;
    attr.flags = BTHREAD_NEVER_QUIT | BTHREAD_INHERIT_SPAN | BTHREAD_GLOBAL_PRIORITY |
                 BTHREAD_ATTR_DEBUG.flags;
    attr.keytable_pool = &pool;
    bthread_attr_set_name(&attr, "compactor");

    bthread_attr_t seen = attr_of_new_thread(&attr);
    CHECK_EQ(seen.stack_type, BTHREAD_STACKTYPE_SMALL);
    CHECK_EQ(seen.flags, attr.flags);
    CHECK_EQ(seen.tag, BTHREAD_TAG_DEFAULT);
    CHECK(seen.keytable_pool == &pool);
    CHECK(strcmp(seen.name, "compactor") == 0);

    seen = attr_of_new_thread(&BTHREAD_ATTR_PTHREAD);
    CHECK_EQ(seen.stack_type, BTHREAD_STACKTYPE_PTHREAD);
    CHECK(!seen.name[0] && !seen.keytable_pool && !seen.flags);
    CHECK_OK(bthread_keytable_pool_destroy(&pool));
}

Test(attrs, long_names_are_cut)
{
    const char *name = "0123456789012345678901234567890123456789";
    bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
    bthread_attr_set_name(&attr, name);
    CHECK_EQ(strlen(attr.name), BTHREAD_NAME_MAX_LENGTH);
    CHECK(strncmp(attr.name, name, BTHREAD_NAME_MAX_LENGTH) == 0);
    bthread_attr_set_name(NULL, name);
}

/* Touches every page, so that a stack that is too small meets its guard. */
static void *use_stack(void *bytes)
{
    size_t size = (size_t)bytes;
    volatile char area[size];
    for (size_t i = size; i >= 1024; i -= 1024)
        area[i - 1] = 1;
    bthread_yield();
    CHECK_EQ(area[size - 1], 1);
    return NULL;
}

Test(attrs, stacks_have_their_stated_sizes)
{
    const bthread_attr_t zeroed = {0};
    join(start_with(&BTHREAD_ATTR_SMALL, use_stack, (void *)(16L << 10)));
    join(start_with(&BTHREAD_ATTR_NORMAL, use_stack, (void *)(900L << 10)));
    join(start_with(&zeroed, use_stack, (void *)(900L << 10)));
    join(start_with(&BTHREAD_ATTR_LARGE, use_stack, (void *)(7L << 20)));
    join(start_with(&BTHREAD_ATTR_PTHREAD, use_stack, (void *)(64L << 10)));

    bthread_attr_t attr = BTHREAD_ATTR_SMALL;
    CHECK_OK(bthread_attr_setstacksize(&attr, 3 << 20));
    join(start_with(&attr, use_stack, (void *)(2900L << 10)));
    CHECK_GE(attr_of_new_thread(&attr).stack_size, 3 << 20);
}

Test(attrs, bad_values_are_refused)
{
    bthread_t id;
    bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
    CHECK_EQ(bthread_attr_setstacksize(&attr, 0), EINVAL);
    CHECK_EQ(bthread_attr_setstacksize(&attr, SIZE_MAX), EINVAL);
    attr.stack_type = 7;
    CHECK_EQ(bthread_start_background(&id, &attr, echo, NULL), EINVAL);
    attr.stack_type = BTHREAD_STACKTYPE_NORMAL;
    for (attr.tag = -2; attr.tag <= 1; attr.tag += 3)
        CHECK_EQ(bthread_start_background(&id, &attr, echo, NULL), EINVAL);
    CHECK_ERRNO(bthread_getattr(INVALID_BTHREAD, &attr), EINVAL);
}
