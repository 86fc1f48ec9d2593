/* brpc's C++ form of the execution queue. Include <bthread/execution_queue.h>. */
#ifndef BTHREAD_URING_EXECUTION_QUEUE_INL_H
#define BTHREAD_URING_EXECUTION_QUEUE_INL_H

#include <bthread/execution_queue.h>

#ifdef __cplusplus
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

namespace bthread
{
BTHREAD_BEGIN_NAMESPACE

template <typename T> struct ExecutionQueueId {
    using task_type = T;
    uint64_t value;
};

struct TaskHandle {
    bthread_execq_handle_t native = {0};
};

struct TaskOptions {
    constexpr TaskOptions() = default;
    constexpr TaskOptions(bool urgent, bool in_place)
        : high_priority(urgent), in_place_if_possible(in_place)
    {
    }

    bool high_priority = false;
    bool in_place_if_possible = false;
};

static constexpr TaskOptions TASK_OPTIONS_NORMAL(false, false);
static constexpr TaskOptions TASK_OPTIONS_URGENT(true, false);
static constexpr TaskOptions TASK_OPTIONS_INPLACE(false, true);

class Executor
{
  public:
    virtual ~Executor() = default;
    /* Arranges a call of fn(arg) and returns 0. */
    virtual int submit(void *(*fn)(void *), void *arg) = 0;
};

struct ExecutionQueueOptions {
    bool use_pthread = false;
    bthread_attr_t bthread_attr = BTHREAD_ATTR_NORMAL;
    Executor *executor = nullptr;
};

/* One batch: `for (; tasks; ++tasks) use(*tasks);` */
template <typename T> class TaskIterator
{
  public:
    using pointer = T *;
    using reference = T &;

    explicit TaskIterator(bthread_execq_batch_t *batch)
        : batch_(batch), task_(bthread_execq_next(batch))
    {
    }
    TaskIterator(const TaskIterator &) = delete;
    TaskIterator &operator=(const TaskIterator &) = delete;

    bool is_queue_stopped() const
    {
        return bthread_execq_is_last(batch_);
    }
    explicit operator bool() const
    {
        return task_ != nullptr;
    }
    pointer operator->() const
    {
        return static_cast<pointer>(task_);
    }
    reference operator*() const
    {
        return *operator->();
    }
    TaskIterator &operator++()
    {
        task_ = bthread_execq_next(batch_);
        return *this;
    }
    void operator++(int)
    {
        ++*this;
    }

  private:
    bthread_execq_batch_t *batch_;
    void *task_;
};

/* The C queue's context: it lives from start until the last batch. */
template <typename T> class ExecutionQueue
{
    struct Release {
        void operator()(ExecutionQueue *queue) const
        {
            bthread_execq_release(queue->native_);
        }
    };

  public:
    using id_t = ExecutionQueueId<T>;
    using iterator = TaskIterator<T>;
    using execute_func_t = int (*)(void *meta, iterator &tasks);
    using scoped_ptr_t = std::unique_ptr<ExecutionQueue, Release>;

    static int create(id_t *id, const ExecutionQueueOptions *options, execute_func_t fn, void *meta)
    {
        if (id == nullptr || fn == nullptr)
            return EINVAL;
        auto *queue = new (std::nothrow) ExecutionQueue(fn, meta);
        if (queue == nullptr)
            return ENOMEM;
        const bthread_execq_options_t native = native_options(options);
        const int error = bthread_execq_start(&queue->native_, sizeof(T), &native, consume, queue);
        if (error == 0)
            id->value = queue->native_.value;
        else
            delete queue;
        return error;
    }

    static scoped_ptr_t address(id_t id)
    {
        void *queue = nullptr;
        bthread_execq_acquire({id.value}, &queue);
        return scoped_ptr_t(static_cast<ExecutionQueue *>(queue));
    }

    template <typename Source>
    static int submit(id_t id, Source &&source, const TaskOptions *options, TaskHandle *handle)
    {
        void *memory = nullptr;
        const int error =
            bthread_execq_reserve({id.value}, &memory, handle ? &handle->native : nullptr);
        if (error != 0)
            return error;
        /* Gives the memory back if T's constructor throws. */
        const auto abandon = [id](void *unused) { bthread_execq_abandon({id.value}, unused); };
        std::unique_ptr<void, decltype(abandon)> reserved(memory, abandon);
        ::new (memory) T(std::forward<Source>(source));
        bthread_execq_commit({id.value}, reserved.release(), native_flags(options));
        return 0;
    }

    int execute(const T &task, const TaskOptions *options = nullptr, TaskHandle *handle = nullptr)
    {
        return submit({native_.value}, task, options, handle);
    }
    int execute(T &&task, const TaskOptions *options = nullptr, TaskHandle *handle = nullptr)
    {
        return submit({native_.value}, std::move(task), options, handle);
    }
    int stop()
    {
        return bthread_execq_stop(native_);
    }
    bool stopped() const
    {
        return bthread_execq_stopped(native_);
    }

  private:
    ExecutionQueue(execute_func_t fn, void *meta) : fn_(fn), meta_(meta) {}

    static void consume(void *context, bthread_execq_batch_t *batch)
    {
        auto *queue = static_cast<ExecutionQueue *>(context);
        iterator tasks(batch);
        queue->fn_(queue->meta_, tasks);
        if (tasks.is_queue_stopped())
            delete queue;
    }

    static bthread_execq_options_t native_options(const ExecutionQueueOptions *options)
    {
        bthread_execq_options_t native = {};
        native.task_align = alignof(T);
        if (!std::is_trivially_destructible<T>::value)
            native.destroy_task = [](void *task) { static_cast<T *>(task)->~T(); };
        if (options == nullptr)
            return native;
        native.attr = &options->bthread_attr;
        native.use_pthread = options->use_pthread;
        native.executor_context = options->executor;
        if (options->executor != nullptr)
            native.executor = [](void *executor, void *(*fn)(void *), void *arg) {
                return static_cast<Executor *>(executor)->submit(fn, arg);
            };
        return native;
    }

    static unsigned native_flags(const TaskOptions *options)
    {
        if (options == nullptr)
            return 0;
        return (options->high_priority ? BTHREAD_EXECQ_URGENT : 0) |
               (options->in_place_if_possible ? BTHREAD_EXECQ_IN_PLACE : 0);
    }

    bthread_execq_t native_ = {0};
    execute_func_t fn_;
    void *meta_;
};

/* fn's result is ignored. */
template <typename T>
int execution_queue_start(ExecutionQueueId<T> *id, const ExecutionQueueOptions *options,
                          int (*fn)(void *meta, TaskIterator<T> &tasks), void *meta)
{
    return ExecutionQueue<T>::create(id, options, fn, meta);
}

template <typename T>
int execution_queue_execute(ExecutionQueueId<T> id,
                            const typename ExecutionQueueId<T>::task_type &task,
                            const TaskOptions *options = nullptr, TaskHandle *handle = nullptr)
{
    return ExecutionQueue<T>::submit(id, task, options, handle);
}

template <typename T>
int execution_queue_execute(ExecutionQueueId<T> id, typename ExecutionQueueId<T>::task_type &&task,
                            const TaskOptions *options = nullptr, TaskHandle *handle = nullptr)
{
    return ExecutionQueue<T>::submit(id, std::move(task), options, handle);
}

inline int execution_queue_cancel(const TaskHandle &handle)
{
    return bthread_execq_cancel(handle.native);
}

template <typename T> int execution_queue_stop(ExecutionQueueId<T> id)
{
    return bthread_execq_stop({id.value});
}

template <typename T> int execution_queue_join(ExecutionQueueId<T> id)
{
    return bthread_execq_join({id.value});
}

/* A reference, or null once the queue has been stopped. */
template <typename T>
typename ExecutionQueue<T>::scoped_ptr_t execution_queue_address(ExecutionQueueId<T> id)
{
    return ExecutionQueue<T>::address(id);
}

BTHREAD_END_NAMESPACE
} // namespace bthread
#endif

#endif
