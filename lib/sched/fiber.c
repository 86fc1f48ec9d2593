#include "sched/fiber.h"

#include <stdlib.h>

#if BTU_TSAN
static _Thread_local void *idle_fibers[32];
static _Thread_local size_t idle_count;

OPAQUE void *btu_fiber_get(void)
{
    return idle_count ? idle_fibers[--idle_count] : __tsan_create_fiber(0);
}

OPAQUE bool btu_fiber_put(void *fiber)
{
    if (idle_count == ARRAY_LENGTH(idle_fibers))
        return false;
    idle_fibers[idle_count++] = fiber;
    return true;
}
#endif

/* Stacks cannot be LeakSanitizer's root regions: it would fault on their guards, and it reads the
 * process's whole map for each region. So at exit their live parts are copied to the heap. */
static void leak_check(void) __attribute__((weakref("__lsan_do_leak_check")));

struct copy {
    struct copy *next;
    void *words[];
};

static struct copy *volatile copies;

/* Word by word, since frames have poisoned gaps. */
static UNSANITIZED void keep(void *const volatile *begin, void *const volatile *end)
{
    size_t count = (size_t)(end - begin);
    struct copy *copy = malloc(sizeof *copy + count * sizeof(void *));
    if (!copy)
        return;
    for (size_t i = 0; i < count; i++)
        copy->words[i] = begin[i];
    copy->next = copies;
    copies = copy;
}

static UNSANITIZED void keep_stack(const struct task *task)
{
    void *const volatile *context = load_acquire(&task->context.stack_pointer);
    const struct stack *stack = task->stack;
    if ((uintptr_t)context <= (uintptr_t)CONTEXT_UNSTARTED || !stack ||
        (uintptr_t)stack->top - (uintptr_t)context > (uintptr_t)stack->top - (uintptr_t)stack->base)
        return;
    keep(context, stack->top);
#if BTU_ASAN
    for (void *begin, *end; context < (void **)stack->top; context++)
        if (__asan_addr_is_in_fake_stack(task->sanitizer_fiber, *context, &begin, &end))
            keep(begin, end);
#endif
}

static void keep_suspended_stacks(void)
{
    for (uint32_t slot = 0, limit = btu_pool_slot_limit(&btu_task_pool); slot < limit; slot++) {
        const struct task *task = pool_at(&btu_task_pool, slot);
        if (task)
            keep_stack(task);
    }
}

/* The check is an exit handler too, and older than this one. */
void btu_show_stacks_to_leak_check(void)
{
    static atomic_flag is_arranged = ATOMIC_FLAG_INIT;
    if (leak_check && !atomic_flag_test_and_set(&is_arranged))
        atexit(keep_suspended_stacks);
}
