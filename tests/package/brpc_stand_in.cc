// Exports the names that libbrpc does: the plain C name of each call (listed in calls.inc), and the
// members of its C++ classes. Any of them that a program built on our headers reaches aborts.
#include <cstdio>
#include <cstdlib>

namespace
{

bool calling_itself;
int own_calls;

void reached(const char *name)
{
    if (!calling_itself) {
        std::fprintf(stderr, "a call reached the stand-in's %s\n", name);
        std::abort();
    }
    own_calls++;
}

} // namespace

#define CALL(name)                                                                                 \
    extern "C" void name()                                                                         \
    {                                                                                              \
        reached(#name);                                                                            \
    }
#include "calls.inc"
#undef CALL

#define STUB __attribute__((used))

namespace bthread
{

struct Mutex {
    STUB Mutex()
    {
        reached("Mutex");
    }
    STUB void lock()
    {
        reached("Mutex::lock");
    }
    STUB void unlock()
    {
        reached("Mutex::unlock");
    }
};

struct CountdownEvent {
    STUB explicit CountdownEvent(int /* count */)
    {
        reached("CountdownEvent");
    }
    STUB void signal(int /* n */, bool /* flush */)
    {
        reached("CountdownEvent::signal");
    }
    STUB int wait()
    {
        reached("CountdownEvent::wait");
        return 0;
    }
};

} // namespace bthread

// The other way round: the stand-in's calls go through the dynamic linker, and must all come home.
__attribute__((constructor)) static void call_itself()
{
    int made = 0;
    calling_itself = true;
#define CALL(name) made++, name();
#include "calls.inc"
    calling_itself = false;

    if (own_calls != made)
        std::abort();
    std::puts("stand-in");
}
