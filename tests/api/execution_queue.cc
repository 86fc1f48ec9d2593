#include "api/common.h"

#include <atomic>
#include <bthread/execution_queue.h>
#include <stdexcept>
#include <string>
#include <vector>

using namespace bthread;

TestSuite(execution_queue, .timeout = 60);

template <typename T> static int gather(void *meta, TaskIterator<T> &tasks)
{
    CHECK(!tasks.is_queue_stopped() || !tasks);
    for (; tasks; ++tasks)
        static_cast<std::vector<T> *>(meta)->push_back(std::move(*tasks));
    return -1; // ignored
}

template <typename T> static void finish(ExecutionQueueId<T> id)
{
    CHECK_OK(execution_queue_stop(id));
    CHECK_OK(execution_queue_join(id));
}

TEST_EACH_CALLER(execution_queue, copies_lvalues_and_converts_arguments)
{
    std::vector<std::string> seen;
    ExecutionQueueId<std::string> id = {0};
    CHECK_OK(execution_queue_start(&id, nullptr, gather<std::string>, &seen));
    std::string kept(100, 'k');
    CHECK_OK(execution_queue_execute(id, kept));
    CHECK_OK(execution_queue_execute(id, "literal", &TASK_OPTIONS_NORMAL));
    finish(id);
    CHECK(seen == std::vector<std::string>({kept, "literal"}) && kept.size() == 100);
    CHECK_EQ(execution_queue_execute(id, kept), EINVAL);
}

Test(execution_queue, takes_move_only_tasks_through_a_reference)
{
    using Task = std::unique_ptr<int>;
    std::vector<Task> seen;
    ExecutionQueueId<Task> id = {0};
    ExecutionQueueOptions options;
    options.use_pthread = true;
    CHECK_OK(execution_queue_start(&id, &options, gather<Task>, &seen));
    CHECK_OK(execution_queue_execute(id, Task(new int(1))));
    {
        ExecutionQueue<Task>::scoped_ptr_t queue = execution_queue_address(id);
        CHECK(queue != nullptr && !queue->stopped());
        CHECK_OK(queue->execute(Task(new int(2))));
        CHECK_OK(queue->stop());
        CHECK(queue->stopped() && execution_queue_address(id) == nullptr);
        CHECK_EQ(queue->execute(Task(new int(3))), EINVAL);
    }
    CHECK_OK(execution_queue_join(id));
    CHECK(seen.size() == 2 && *seen[0] == 1 && *seen[1] == 2);
}

// Runs the consumer when the test says so.
struct ManualExecutor : Executor {
    void *(*fn)(void *) = nullptr;
    void *arg = nullptr;

    int submit(void *(*new_fn)(void *), void *new_arg) override
    {
        fn = new_fn;
        arg = new_arg;
        return 0;
    }
};

Test(execution_queue, options_handles_and_executors)
{
    std::vector<long> seen;
    ManualExecutor executor;
    ExecutionQueueOptions options;
    options.executor = &executor;
    ExecutionQueueId<long> id = {0};
    CHECK_OK(execution_queue_start(&id, &options, gather<long>, &seen));

    TaskHandle handle;
    CHECK_EQ(execution_queue_cancel(handle), -1);
    CHECK_OK(execution_queue_execute(id, 1, &TASK_OPTIONS_INPLACE));
    CHECK(seen.size() == 1 && executor.fn == nullptr);
    CHECK_OK(execution_queue_execute(id, 3));
    CHECK_OK(execution_queue_execute(id, 9, nullptr, &handle));
    CHECK_OK(execution_queue_execute(id, 2, &TASK_OPTIONS_URGENT));
    CHECK_EQ(execution_queue_cancel(handle), 0);
    CHECK_OK(execution_queue_stop(id));
    executor.fn(executor.arg);
    CHECK_OK(execution_queue_join(id));
    CHECK(seen == std::vector<long>({1, 2, 3}));
}

static std::atomic<int> alive(0);

template <size_t Size, size_t Align> struct alignas(Align) Fussy {
    char bytes[Size] = {};
    bool refuses_copies = false;

    Fussy()
    {
        bytes[Size - 1] = 'z';
        alive++;
    }
    Fussy(const Fussy &other) : Fussy()
    {
        if (other.refuses_copies)
            throw std::runtime_error("no copies");
    }
    ~Fussy()
    {
        alive--;
    }

    static int inspect(void *calls, TaskIterator<Fussy> &tasks)
    {
        for (; tasks; tasks++) {
            CHECK_EQ(reinterpret_cast<uintptr_t>(&*tasks) % Align, 0);
            CHECK_EQ(tasks->bytes[Size - 1], 'z');
            ++*static_cast<int *>(calls);
        }
        return 0;
    }
};

template <typename Task> static void pass_fussy_tasks()
{
    int calls = 0;
    ExecutionQueueId<Task> id = {0};
    CHECK_OK(execution_queue_start(&id, nullptr, Task::inspect, &calls));
    Task task;
    for (int i = 0; i < 10; i++)
        CHECK_OK(execution_queue_execute(id, task));
    task.refuses_copies = true;
    try {
        execution_queue_execute(id, task);
        FAIL("the exception was lost");
    } catch (const std::runtime_error &) {
    }
    finish(id);
    CHECK_EQ(calls, 10);
    CHECK_EQ(alive, 1);
}

Test(execution_queue, tasks_may_be_large_aligned_and_throwing)
{
    pass_fussy_tasks<Fussy<15, 16>>();
    pass_fussy_tasks<Fussy<31, 32>>();
    pass_fussy_tasks<Fussy<100, 64>>();
    pass_fussy_tasks<Fussy<5000, 8>>();
    pass_fussy_tasks<Fussy<1, 256>>();
}
