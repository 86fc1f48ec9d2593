/* The reserve is an inaccessible area. Each readable page in it splits off two mappings. */
#include "numa/map_reserve.h"

#include "base/spin.h"
#include "numa/memory.h"

#include <sys/mman.h>

/* So many bthreads can run on floating guards at once, with no other mapping to be had. */
enum { RESERVED_GUARDS = 32 };

static struct spinlock lock;
static char *area;
static atomic_size_t held;

static bool protect_page(size_t index, int protection)
{
    return mprotect(area + (2 * index + 1) * btu_page_size(), btu_page_size(), protection) == 0;
}

void btu_map_reserve_fill(void)
{
    if (load_relaxed(&held) == RESERVED_GUARDS)
        return;
    spin_lock(&lock);
    if (!area) {
        void *mapped = mmap(NULL, (2 * RESERVED_GUARDS + 1) * btu_page_size(), PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        area = mapped == MAP_FAILED ? NULL : mapped;
    }
    size_t count = load_relaxed(&held);
    while (area && count < RESERVED_GUARDS && protect_page(count, PROT_READ))
        count++;
    store_relaxed(&held, count);
    spin_unlock(&lock);
}

bool btu_map_reserve_spend(void)
{
    spin_lock(&lock);
    size_t count = load_relaxed(&held);
    bool spent = count > 0 && protect_page(count - 1, PROT_NONE);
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
