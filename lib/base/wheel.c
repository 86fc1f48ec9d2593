#include "base/wheel.h"

/* The wheel is not empty. */
static unsigned first_slot(const struct wheel *wheel)
{
    unsigned level = 0;
    while (!wheel->occupied[level])
        level++;
    return level * WHEEL_SLOTS + (unsigned)__builtin_ctzll(wheel->occupied[level]);
}

static void empty_slot(struct wheel *wheel, unsigned index, struct list *into)
{
    wheel->occupied[index / WHEEL_SLOTS] &= ~(UINT64_C(1) << (index % WHEEL_SLOTS));
    list_append(into, &wheel->slots[index].entries);
}

static void add_again(struct wheel *wheel, struct list *entries)
{
    LIST_FOR_EACH (link, entries) {
        wheel->count--;
        wheel_add(wheel, container_of(link, struct wheel_entry, link));
    }
}

/* After the wall clock has stepped back, new entries would all crowd into the cursor's slot. */
static SLOW_PATH void rewind_to(struct wheel *wheel, uint64_t tick)
{
    struct list entries = LIST_INITIALIZER(entries);
    for (unsigned index = 0; index < ARRAY_LENGTH(wheel->slots); index++)
        if (wheel->occupied[index / WHEEL_SLOTS] >> (index % WHEEL_SLOTS) & 1)
            empty_slot(wheel, index, &entries);
    wheel->cursor = tick;
    add_again(wheel, &entries);
}

/* A slot of the lowest level: the tick may be only partly over. */
static struct wheel_entry *first_due(struct wheel_slot *slot, uint64_t now)
{
    uint64_t earliest = NEVER;
    LIST_FOR_EACH (link, &slot->entries) {
        struct wheel_entry *entry = container_of(link, struct wheel_entry, link);
        if (entry->due <= now)
            return entry;
        earliest = min_u64(earliest, entry->due);
    }
    slot->earliest = earliest;
    return NULL;
}

uint64_t btu_wheel_earliest(struct wheel *wheel)
{
    return wheel->count ? wheel->slots[first_slot(wheel)].earliest : NEVER;
}

struct wheel_entry *btu_wheel_pop(struct wheel *wheel, uint64_t now)
{
    if (unlikely(now >> WHEEL_TICK_BITS < wheel->cursor))
        rewind_to(wheel, now >> WHEEL_TICK_BITS);
    while (wheel->count) {
        unsigned index = first_slot(wheel);
        struct wheel_slot *slot = &wheel->slots[index];
        if (slot->earliest > now)
            break;
        if (index < WHEEL_SLOTS) {
            struct wheel_entry *entry = first_due(slot, now);
            if (entry)
                wheel_remove(wheel, entry);
            return entry;
        }
        struct list entries = LIST_INITIALIZER(entries);
        wheel->cursor = slot->earliest >> WHEEL_TICK_BITS;
        empty_slot(wheel, index, &entries);
        add_again(wheel, &entries);
    }
    return NULL;
}
