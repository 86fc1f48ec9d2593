#include "samples.h"

#include <math.h>
#include <stdlib.h>

static int compare_samples(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

void samples_sort(int64_t *samples, size_t count)
{
    if (count > 1)
        qsort(samples, count, sizeof *samples, compare_samples);
}

double samples_percentile(const int64_t *sorted, size_t count, double percent)
{
    if (count == 0)
        return NAN;
    /* In whole millionths: 99.9% of 1,000 must be rank 999, not a hair above it. */
    uint64_t share = (uint64_t)llround(percent * 1e4);
    uint64_t rank = (share * count + 999999) / 1000000;
    return (double)sorted[rank ? rank - 1 : 0];
}
