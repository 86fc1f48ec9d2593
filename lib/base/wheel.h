/* A hierarchical timing wheel: O(1) add and remove, and expiry in order, never early.
 *
 * Time is cut into ticks of about a microsecond, read as base-64 digits. An entry sits at the level
 * of the highest digit in which its tick differs from the cursor, in the slot of that digit. So the
 * first slot of the lowest level holds the earliest entry. When it is due, the cursor moves there
 * and the slot's entries spread over the lower levels. */
#ifndef BTU_BASE_WHEEL_H
#define BTU_BASE_WHEEL_H

#include "base/clock.h"
#include "base/list.h"

enum { WHEEL_TICK_BITS = 10, WHEEL_DIGIT_BITS = 6, WHEEL_SLOTS = 64, WHEEL_LEVELS = 9 };

struct wheel_entry {
    struct list link;
    uint64_t due;
};

struct wheel_slot {
    struct list entries;
    uint64_t earliest; /* a lower bound: removals do not raise it */
};

/* A zeroed wheel is empty; a slot is valid only while its `occupied` bit is set. */
struct wheel {
    uint64_t cursor;
    uint64_t count;
    uint64_t occupied[WHEEL_LEVELS];
    struct wheel_slot slots[WHEEL_LEVELS * WHEEL_SLOTS];
};

static inline void wheel_add(struct wheel *wheel, struct wheel_entry *entry)
{
    uint64_t tick = max_u64(entry->due >> WHEEL_TICK_BITS, wheel->cursor);
    unsigned level =
        (63U - (unsigned)__builtin_clzll((tick ^ wheel->cursor) | 1)) / WHEEL_DIGIT_BITS;
    unsigned digit = (unsigned)(tick >> (level * WHEEL_DIGIT_BITS)) % WHEEL_SLOTS;
    struct wheel_slot *slot = &wheel->slots[level * WHEEL_SLOTS + digit];
    if (wheel->occupied[level] & (UINT64_C(1) << digit)) {
        slot->earliest = min_u64(slot->earliest, entry->due);
        list_push_back(&slot->entries, &entry->link);
    } else {
        wheel->occupied[level] |= UINT64_C(1) << digit;
        slot->earliest = entry->due;
        list_insert(&entry->link, &slot->entries, &slot->entries);
    }
    wheel->count++;
}

static inline void wheel_remove(struct wheel *wheel, struct wheel_entry *entry)
{
    if (entry->link.next == entry->link.prev) { /* both are the slot's head */
        size_t index =
            (size_t)(container_of(entry->link.next, struct wheel_slot, entries) - wheel->slots);
        wheel->occupied[index / WHEEL_SLOTS] &= ~(UINT64_C(1) << (index % WHEEL_SLOTS));
    } else {
        list_remove(&entry->link);
    }
    wheel->count--;
}

/* No entry is due before the result; NEVER when empty. */
uint64_t btu_wheel_earliest(struct wheel *wheel);

/* Removes and returns the earliest entry that is due at `now`, or NULL. `now` may go back. */
struct wheel_entry *btu_wheel_pop(struct wheel *wheel, uint64_t now);

#endif
