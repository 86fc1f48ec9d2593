/* Placing bthreads and memory on NUMA nodes, which go by the kernel's numbers.
 * Calls that give no node, count or pointer return 0 or an errno value. */
#ifndef BTHREAD_URING_NUMA_H
#define BTHREAD_URING_NUMA_H

#include <bthread/errno.h>
#include <bthread/types.h>

/* The allocators read this as the caller's node. */
#define BTHREAD_NODE_ANY (-1)

/* Policies. Neither is inherited. */
#define BTHREAD_NODE_PREFER 1 /* starts there; another node may take it from a backlog */
#define BTHREAD_NODE_BIND 2   /* runs only there */

typedef struct bthread_pool bthread_pool_t;

BTHREAD_BEGIN_DECLS

/* Stores up to max of the nodes that have workers, and returns how many there are. */
int bthread_numa_nodes(int *nodes, int max) BTHREAD_LINK(bthread_numa_nodes);
int bthread_self_node(void) BTHREAD_LINK(bthread_self_node);
/* The worker's index; -1 on a plain pthread. */
int bthread_self_worker(void) BTHREAD_LINK(bthread_self_worker);
/* The node of the file's device, or BTHREAD_NODE_ANY. */
int bthread_numa_node_of_fd(int fd) BTHREAD_LINK(bthread_numa_node_of_fd);

int bthread_attr_setnode(bthread_attr_t *attr, int node, int policy)
    BTHREAD_LINK(bthread_attr_setnode);
/* The caller continues on that node, with its stack where it was; BTHREAD_NODE_ANY lifts a binding.
 * EINVAL on a plain pthread, when pinned, or if the node has no worker of the caller's tag. */
int bthread_migrate(int node, int policy) BTHREAD_LINK(bthread_migrate);

/* A node without memory allocates from the nearest. */
void *bthread_numa_alloc(size_t size, int node) BTHREAD_LINK(bthread_numa_alloc);
void bthread_numa_free(void *memory, size_t size) BTHREAD_LINK(bthread_numa_free);

/* Objects of one size. Get takes from the caller's node; put works from anywhere. */
int bthread_pool_create(bthread_pool_t **pool, size_t size, size_t align)
    BTHREAD_LINK(bthread_pool_create);
void bthread_pool_destroy(bthread_pool_t *pool) BTHREAD_LINK(bthread_pool_destroy);
void *bthread_pool_get(bthread_pool_t *pool) BTHREAD_LINK(bthread_pool_get);
void bthread_pool_put(bthread_pool_t *pool, void *object) BTHREAD_LINK(bthread_pool_put);

BTHREAD_END_DECLS

#endif
