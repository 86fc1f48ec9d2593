#include "io/cursor.h"

#include "support/support.h"

#include <criterion/criterion.h>

/* Each element points at its own place in one array, so the next address must equal the count. */
Test(cursor, random_progress_visits_each_byte_once, .timeout = 60)
{
    static char bytes[1000];
    rng_t rng = rng_stream(0);
    for (int round = 0; round < 5000; round++) {
        struct iovec vector[8];
        size_t count = 1 + rng_below(&rng, 8), total = 0;
        for (size_t i = 0; i < count; i++) {
            vector[i] = (struct iovec){bytes + total, rng_below(&rng, 3) * rng_below(&rng, 50)};
            total += vector[i].iov_len;
        }
        struct cursor cursor;
        CHECK(cursor_init(&cursor, vector, count));
        CHECK_EQ(cursor.total, total);
        for (bool more = total > 0; more;) {
            size_t offered = 0;
            for (size_t i = 0; i < cursor.count; offered += cursor.vector[i++].iov_len)
                CHECK(cursor.vector[i].iov_base == bytes + cursor.done + offered);
            CHECK(offered > 0 && offered <= total - cursor.done);
            more = cursor_advance(&cursor, 1 + (long)rng_below(&rng, offered));
        }
        CHECK_EQ(cursor_result(&cursor, 0), total);
    }
}
