// A user's C++ program: the wrappers, and unwinding through the library.
#include <bthread/bthread.h>
#include <bthread/countdown_event.h>

#include <cstdio>
#include <mutex>

namespace
{

constexpr int thread_count = 8;
bthread::Mutex lock;
bthread::CountdownEvent counted(thread_count);
int total;

void *count_and_exit(void * /* unused */)
{
    std::lock_guard<bthread::Mutex> guard(lock);
    bthread_yield();
    total++;
    counted.signal();
    bthread_exit(nullptr); // the guard must still unlock
}

} // namespace

int main()
{
    for (int i = 0; i < thread_count; i++) {
        bthread_t id;
        if (bthread_start_background(&id, nullptr, count_and_exit, nullptr) != 0)
            return 1;
    }
    counted.wait();

    std::lock_guard<bthread::Mutex> guard(lock);
    if (total != thread_count)
        return 1;
    std::puts("ok");
    return 0;
}
