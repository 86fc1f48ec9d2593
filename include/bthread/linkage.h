/* How the public names reach the linker. The other headers include this one. */
#ifndef BTHREAD_URING_LINKAGE_H
#define BTHREAD_URING_LINKAGE_H

/* Calls skip the PLT: it costs a jump, and lazy binding needs kilobytes of a small stack. */
#if __has_attribute(__noplt__)
#define BTHREAD_NO_PLT __attribute__((__noplt__))
#else
#define BTHREAD_NO_PLT
#endif

/* Every link name carries this prefix, so that the library can share a process with libbrpc,
 * which exports the plain names. */
#define BTHREAD_LINK(name) __asm__("bthread_uring_" #name) BTHREAD_NO_PLT

#ifdef __cplusplus
#define BTHREAD_BEGIN_DECLS extern "C" {
#define BTHREAD_END_DECLS }
/* Keeps types and inline functions apart from libbrpc's in mangled names too. */
#define BTHREAD_BEGIN_NAMESPACE                                                                    \
    inline namespace bthread_uring                                                                 \
    {
#define BTHREAD_END_NAMESPACE }
/* An object in C++, where programs bind references to it; a constant expression in both. */
#define BTHREAD_CONSTANT(type, name, value) static const type name = (value)
#else
#define BTHREAD_BEGIN_DECLS
#define BTHREAD_END_DECLS
#define BTHREAD_BEGIN_NAMESPACE
#define BTHREAD_END_NAMESPACE
#define BTHREAD_CONSTANT(type, name, value) enum { name = (value) }
#endif

#endif
