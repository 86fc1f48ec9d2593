/* Anonymous memory that prefers a node. It starts zeroed and page-aligned; NULL means no memory. */
#ifndef BTU_NUMA_MEMORY_H
#define BTU_NUMA_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

void *btu_node_map(size_t size, int node_index);
void btu_node_unmap(void *memory, size_t size);

/* Aligned to its own size, which is a power of two and at least a page. */
void *btu_node_map_aligned(size_t size, int node_index);

/* For stacks: reserves no swap and never takes huge pages. */
void *btu_node_map_sparse(size_t size, int node_index);

/* Maps a part of a sparse area anew, if that frees page tables. On true its guards are gone too. */
bool btu_node_drop_page_tables(void *memory, size_t size, int node_index);

size_t btu_page_size(void);

#endif
