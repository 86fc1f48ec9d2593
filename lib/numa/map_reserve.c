/* The reserve is single pages. They are shared mappings, which the kernel never merges. */
#include "numa/map_reserve.h"

#include "base/spin.h"

#include <sys/mman.h>

/* So many bthreads can run on floating guards at once, with no other mapping to be had. */
enum { RESERVED_GUARDS = 32, RESERVED_MAPPINGS = MAPPINGS_OF_GUARD * RESERVED_GUARDS + 1 };

static struct spinlock lock;
static void *pages[RESERVED_MAPPINGS];
static atomic_size_t held;

void btu_map_reserve_take(size_t most)
{
    if (load_relaxed(&held) == RESERVED_MAPPINGS)
        return;
    spin_lock(&lock);
    size_t count = load_relaxed(&held);
    for (; count < RESERVED_MAPPINGS && most > 0; count++, most--) {
        pages[count] = mmap(NULL, 1, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (pages[count] == MAP_FAILED)
            break;
    }
    store_relaxed(&held, count);
    spin_unlock(&lock);
}

bool btu_map_reserve_spend(void)
{
    spin_lock(&lock);
    size_t count = load_relaxed(&held);
    bool spent = count > 0 && munmap(pages[count - 1], 1) == 0;
    store_relaxed(&held, count - spent);
    spin_unlock(&lock);
    return spent;
}

void btu_map_reserve_lock(void)
{
    spin_lock(&lock);
}

void btu_map_reserve_unlock(void)
{
    spin_unlock(&lock);
}
