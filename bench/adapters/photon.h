/*
 * PhotonLibOS, with pooled 64 KiB stacks. Its tasks are placed by hand. Configurations:
 *   spread   numbered tasks are dealt over the workers; I/O goes through io_uring
 *   local    every task stays on the first worker, so that no lock is ever contended
 *   epoll    as spread, with epoll for sockets and the system calls for files
 */
#ifndef BENCH_ADAPTERS_PHOTON_H
#define BENCH_ADAPTERS_PHOTON_H

#include <photon/common/alog.h>
#include <photon/io/iouring-wrapper.h>
#include <photon/net/basic_socket.h>
#include <photon/photon.h>
#include <photon/thread/thread-key.h>
#include <photon/thread/thread.h>
#include <photon/thread/workerpool.h>

#include <atomic>
#include <future>
#include <semaphore.h>
#include <string>
#include <thread>
#include <unistd.h>
#include <utility>
#include <vector>

#define RT_HAS_SLEEP 1
#define RT_HAS_OUTSIDE 1
#define RT_HAS_SMALL 1
#define RT_HAS_TIMED 1
#define RT_HAS_RWLOCK 1
#define RT_HAS_KEYS 1
#define RT_HAS_IO 1

typedef photon::thread *rt_task_t;
typedef photon::mutex rt_mutex_t;
typedef photon::condition_variable rt_cond_t;
typedef photon::semaphore rt_sem_t;
typedef photon::rwlock rt_rwlock_t;
typedef photon::thread_key_t rt_key_t;

static std::vector<photon::vcpu_base *> photon_workers;
static bool photon_uses_ring;

static inline photon::vcpu_base *photon_start_worker()
{
    photon::PhotonOptions options;
    options.use_pooled_stack_allocator = photon::STACK_ALLOCATOR_POOLED;
    uint64_t engine = photon_uses_ring ? photon::INIT_EVENT_IOURING : photon::INIT_EVENT_EPOLL;
    expect(photon::init(engine, photon::INIT_IO_NONE, options) == 0, "photon::init failed");
    return photon::get_vcpu();
}

static inline void rt_main(int workers, const std::string &config, rt_fn fn, void *arg)
{
    set_log_output_level(ALOG_FATAL);
    photon_uses_ring = config != "epoll";
    photon_workers.push_back(photon_start_worker());
    for (int i = 1; i < workers && config != "local"; i++) {
        std::promise<photon::vcpu_base *> started;
        std::future<photon::vcpu_base *> worker = started.get_future();
        std::thread([started = std::move(started)]() mutable {
            started.set_value(photon_start_worker());
            for (;;)
                photon::thread_suspend();
        }).detach();
        photon_workers.push_back(worker.get());
    }
    fn(arg);
}

static inline void photon_create(rt_task_t *task, rt_fn fn, void *arg, long place, size_t stack)
{
    *task = photon::thread_create(fn, arg, stack, 0, photon::THREAD_JOINABLE);
    expect(*task != nullptr, "no stack for another task");
    if (place != RT_HERE)
        photon::thread_migrate(*task, photon_workers[(size_t)place % photon_workers.size()]);
}

#define rt_spawn(task, fn, arg, place) photon_create(task, fn, arg, place, 64 << 10)
#define rt_spawn_small(task, fn, arg, place) photon_create(task, fn, arg, place, 32 << 10)

static inline void rt_spawn_urgent(rt_task_t *task, rt_fn fn, void *arg)
{
    rt_spawn(task, fn, arg, RT_HERE);
    photon::thread_yield_to(*task);
}

/*
 * Its queue is first in, first out, so recursion has to run each child at once, and wait for it,
 * or the whole breadth of the tree needs stacks at the same time.
 */
static inline void rt_fork(rt_task_t *task, rt_fn fn, void *arg, long place)
{
    if (place != RT_HERE) {
        rt_spawn(task, fn, arg, place);
        return;
    }
    rt_spawn_urgent(task, fn, arg);
    photon::thread_join((photon::join_handle *)*task);
    *task = nullptr;
}

static inline void rt_join(const rt_task_t *task)
{
    if (*task)
        photon::thread_join((photon::join_handle *)*task);
}

/*
 * A pthread starts tasks through a WorkPool. Those cannot be joined, so the flush waits for the
 * whole batch. `unfinished` goes below zero until the flush adds the batch's size.
 */
struct photon_inlet {
    photon::WorkPool pool{photon_workers.size(), photon::INIT_EVENT_EPOLL, photon::INIT_IO_NONE, 0};
    sem_t drained;
    long batch = 0;
    alignas(128) std::atomic<long> unfinished{0};

    static photon_inlet &get()
    {
        static photon_inlet inlet;
        return inlet;
    }

    photon_inlet()
    {
        sem_init(&drained, 0, 0);
    }

    void count(long change)
    {
        if ((unfinished += change) == 0)
            sem_post(&drained);
    }
};

static inline void rt_spawn_outside(rt_task_t *task, rt_fn fn, void *arg)
{
    photon_inlet &inlet = photon_inlet::get();
    *task = nullptr;
    inlet.batch++;
    inlet.pool.async_call(new auto([&inlet, fn, arg] {
        fn(arg);
        inlet.count(-1);
    }));
}

static inline void rt_flush()
{
    photon_inlet &inlet = photon_inlet::get();
    inlet.count(std::exchange(inlet.batch, 0));
    sem_wait(&inlet.drained);
}

#define rt_join_outside rt_join
#define rt_yield photon::thread_yield
#define rt_usleep(us) photon::thread_usleep((uint64_t)(us))

#define rt_mutex_init(mutex) ((void)(mutex))
#define rt_mutex_lock(mutex) (mutex)->lock()
#define rt_mutex_unlock(mutex) (mutex)->unlock()

#define rt_cond_init(cond) ((void)(cond))
#define rt_cond_wait(cond, mutex) (cond)->wait(mutex)
#define rt_cond_timedwait(cond, mutex, at) ((void)(at), (cond)->wait(mutex, UINT64_C(3600000000)))
#define rt_cond_signal(cond) (cond)->notify_one()
#define rt_cond_broadcast(cond) (cond)->notify_all()

#define rt_sem_init(sem) ((void)(sem))
#define rt_sem_wait(sem) (sem)->wait(1)
#define rt_sem_timedwait(sem, at) ((void)(at), (sem)->wait(1, UINT64_C(3600000000)))
#define rt_sem_post(sem) (sem)->signal(1)

#define rt_rwlock_init(rwlock) ((void)(rwlock))
#define rt_rwlock_rdlock(rwlock) (rwlock)->lock(photon::RLOCK)
#define rt_rwlock_wrlock(rwlock) (rwlock)->lock(photon::WLOCK)
#define rt_rwlock_unlock(rwlock) (rwlock)->unlock()

#define rt_key_create(key) photon::thread_key_create(key, nullptr)
#define rt_key_set photon::thread_setspecific
#define rt_key_get photon::thread_getspecific

#define rt_pread(...) (photon_uses_ring ? photon::iouring_pread(__VA_ARGS__) : pread(__VA_ARGS__))
#define rt_pwrite(...)                                                                             \
    (photon_uses_ring ? photon::iouring_pwrite(__VA_ARGS__) : pwrite(__VA_ARGS__))

static inline ssize_t rt_recv(int fd, void *buffer, size_t size, int flags)
{
    return photon_uses_ring ? photon::iouring_recv(fd, buffer, size, (uint64_t)flags)
                            : photon::net::recv(fd, buffer, size, flags | MSG_DONTWAIT);
}

static inline ssize_t rt_send(int fd, const void *buffer, size_t size, int flags)
{
    return photon_uses_ring ? photon::iouring_send(fd, buffer, size, (uint64_t)flags)
                            : photon::net::send(fd, buffer, size, flags | MSG_DONTWAIT);
}

#endif
