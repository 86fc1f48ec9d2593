/* A shard's hash table from keys to locations, all of it in the memory of the shard's node. */
#include <string.h>

#include "shard.h"

enum { SMALLEST_ENTRY = 48, FIRST_CAPACITY = 512 };

struct entry {
    struct entry *next;
    struct location location;
    uint32_t hash;
    uint16_t key_size;
    char key[];
};

int index_init(struct shard *shard)
{
    int error = 0;

    for (int i = 0; i < SIZE_CLASSES && !error; i++)
        error = bthread_pool_create(&shard->entry_pools[i], SMALLEST_ENTRY << i, sizeof(void *));
    return error;
}

static bthread_pool_t *pool_for(struct shard *shard, struct slice key)
{
    int i = 0;

    while (offsetof(struct entry, key) + key.size > (size_t)SMALLEST_ENTRY << i)
        i++;
    return shard->entry_pools[i];
}

/* The checksum chose the shard already, so its low bits may all be alike here: mix them. */
static uint32_t hash_of(struct slice key)
{
    return (uint32_t)(checksum(key.data, key.size) * 0x9e3779b97f4a7c15U >> 32);
}

/* The link that points to the key's entry, or NULL. */
static struct entry **find(struct stripe *stripe, struct slice key, uint32_t hash)
{
    if (stripe->count == 0)
        return NULL;
    struct entry **link = &stripe->buckets[hash / STRIPES & (stripe->capacity - 1)];
    for (; *link; link = &(*link)->next)
        if ((*link)->hash == hash && (*link)->key_size == key.size &&
            memcmp((*link)->key, key.data, key.size) == 0)
            return link;
    return NULL;
}

static void push(struct entry **buckets, size_t capacity, struct entry *entry)
{
    struct entry **bucket = &buckets[entry->hash / STRIPES & (capacity - 1)];

    entry->next = *bucket;
    *bucket = entry;
}

static int grow(struct stripe *stripe, int node)
{
    size_t capacity = stripe->capacity ? 2 * stripe->capacity : FIRST_CAPACITY;
    struct entry **buckets = bthread_numa_alloc(capacity * sizeof(void *), node);

    if (!buckets)
        return ENOMEM;
    memset(buckets, 0, capacity * sizeof(void *));
    for (size_t i = 0; i < stripe->capacity; i++) {
        for (struct entry *entry = stripe->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            push(buckets, capacity, entry);
        }
    }
    if (stripe->buckets)
        bthread_numa_free(stripe->buckets, stripe->capacity * sizeof(void *));
    stripe->buckets = buckets;
    stripe->capacity = capacity;
    return 0;
}

static int insert(struct shard *shard, struct slice key, uint32_t hash, struct location location)
{
    struct stripe *stripe = &shard->index[hash % STRIPES];

    if (stripe->count == stripe->capacity && grow(stripe, shard->node) != 0)
        return ENOMEM;
    /* A pool serves from the caller's node, and the caller is bound to the shard's. */
    struct entry *entry = bthread_pool_get(pool_for(shard, key));
    if (!entry)
        return ENOMEM;
    *entry = (struct entry){.location = location, .hash = hash, .key_size = (uint16_t)key.size};
    memcpy(entry->key, key.data, key.size);
    push(stripe->buckets, stripe->capacity, entry);
    stripe->count++;
    shard->keys++;
    shard->live_bytes += location.size;
    return 0;
}

int index_apply(struct shard *shard, const struct record *record, struct location to, bool *existed)
{
    uint32_t hash = hash_of(record->key);
    struct stripe *stripe = &shard->index[hash % STRIPES];
    int error = 0;

    bthread_mutex_lock(&stripe->lock);
    struct entry **link = find(stripe, record->key, hash);
    struct entry *entry = link ? *link : NULL;
    *existed = entry != NULL;
    if (record->type == RECORD_SET && entry) {
        shard->live_bytes += (size_t)to.size - entry->location.size;
        entry->location = to;
    } else if (record->type == RECORD_SET) {
        error = insert(shard, record->key, hash, to);
    } else if (entry) {
        *link = entry->next;
        stripe->count--;
        shard->keys--;
        shard->live_bytes -= entry->location.size;
        bthread_pool_put(pool_for(shard, record->key), entry);
    }
    bthread_mutex_unlock(&stripe->lock);
    return error;
}

struct location index_find(struct shard *shard, struct slice key, bool pin)
{
    uint32_t hash = hash_of(key);
    struct stripe *stripe = &shard->index[hash % STRIPES];

    bthread_mutex_lock(&stripe->lock);
    struct entry **link = find(stripe, key, hash);
    struct location location = link ? (*link)->location : (struct location){0};
    if (link && pin)
        bthread_rwlock_rdlock(&location.segment->readers);
    bthread_mutex_unlock(&stripe->lock);
    return location;
}

bool index_points_at(struct shard *shard, struct slice key, struct location location)
{
    struct location found = index_find(shard, key, false);

    return found.segment == location.segment && found.offset == location.offset;
}
