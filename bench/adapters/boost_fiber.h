/*
 * Boost.Fiber's work_stealing scheduler, with recycled 64 KiB stacks, which have no guards.
 * Configurations:
 *   spin      idle workers keep trying to steal
 *   suspend   an idle worker sleeps, and nothing wakes it to steal
 */
#ifndef BENCH_ADAPTERS_BOOST_FIBER_H
#define BENCH_ADAPTERS_BOOST_FIBER_H

#include <boost/fiber/all.hpp>
#include <string>
#include <thread>

#define RT_HAS_SLEEP 1

/* Boost's own pooled allocator cannot be shared between threads. */
struct recycled_stack {
    static constexpr size_t size = 64 << 10;

    /* Not inlined: the compiler must not keep a thread-local's address across a switch. */
    static __attribute__((noinline)) void *&free_list()
    {
        static thread_local void *head;
        asm volatile("");
        return head;
    }

    boost::context::stack_context allocate()
    {
        void *&head = free_list();
        boost::context::stack_context stack;
        stack.size = size;
        stack.sp = head;
        if (head)
            head = static_cast<void **>(head)[-1];
        else
            stack.sp = new char[size] + size;
        return stack;
    }

    void deallocate(boost::context::stack_context &stack) noexcept
    {
        void *&head = free_list();
        static_cast<void **>(stack.sp)[-1] = head;
        head = stack.sp;
    }
};

typedef struct {
    alignas(boost::fibers::fiber) char storage[sizeof(boost::fibers::fiber)];
} rt_task_t;
typedef boost::fibers::mutex rt_mutex_t;
typedef boost::fibers::condition_variable_any rt_cond_t;

static inline void boost_create(boost::fibers::launch when, rt_task_t *task, rt_fn fn, void *arg)
{
    new (task->storage) boost::fibers::fiber(when, std::allocator_arg, recycled_stack(), fn, arg);
}

#define rt_spawn(task, fn, arg, place)                                                             \
    ((void)(place), boost_create(boost::fibers::launch::post, task, fn, arg))
#define rt_spawn_urgent(task, fn, arg) boost_create(boost::fibers::launch::dispatch, task, fn, arg)

static inline void rt_join(rt_task_t *task)
{
    auto *fiber = reinterpret_cast<boost::fibers::fiber *>(task->storage);
    if (fiber->joinable())
        fiber->join();
}

/* Its queue is first in, first out: see the same function for Photon. */
static inline void rt_fork(rt_task_t *task, rt_fn fn, void *arg, long place)
{
    if (place != RT_HERE) {
        rt_spawn(task, fn, arg, place);
        return;
    }
    rt_spawn_urgent(task, fn, arg);
    rt_join(task);
}

static inline void rt_main(int workers, const std::string &config, rt_fn fn, void *arg)
{
    auto join_pool = [workers, suspend = config == "suspend"] {
        /* work_stealing looks for another worker for ever if there is only one. */
        if (workers > 1)
            boost::fibers::use_scheduling_algorithm<boost::fibers::algo::work_stealing>(workers,
                                                                                        suspend);
    };
    for (int i = 1; i < workers; i++) {
        std::thread([join_pool] {
            join_pool();
            boost::this_fiber::sleep_for(std::chrono::hours(24));
        }).detach();
    }
    join_pool();
    fn(arg);
}

#define rt_yield boost::this_fiber::yield
#define rt_usleep(us) boost::this_fiber::sleep_for(std::chrono::microseconds(us))

#define rt_mutex_init(mutex) ((void)(mutex))
#define rt_mutex_lock(mutex) (mutex)->lock()
#define rt_mutex_unlock(mutex) (mutex)->unlock()

#define rt_cond_init(cond) ((void)(cond))
#define rt_cond_wait(cond, mutex) (cond)->wait(*(mutex))
#define rt_cond_signal(cond) (cond)->notify_one()
#define rt_cond_broadcast(cond) (cond)->notify_all()

#include "semaphore_from_cond.h"

#endif
