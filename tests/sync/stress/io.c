/* Steps that move bytes through pipes and a file, among deadlines and interrupts. */
#include "stress.h"

#include <bthread/io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BYTES = 512 };

static void fill(struct actor *actor, unsigned char *bytes)
{
    int first = below(actor, 256);
    for (int i = 0; i < BYTES; i++)
        bytes[i] = (unsigned char)(first + i + i / 256);
}

struct transfer {
    int fds[2];
    rng_t rng;
    unsigned char bytes[BYTES];
};

static int write_in_pieces(void *arg)
{
    struct transfer *transfer = arg;
    for (size_t sent = 0, piece; sent < BYTES; sent += piece) {
        piece = 1 + rng_below(&transfer->rng, BYTES - sent);
        dawdle(&transfer->rng);
        CHECK_EQ(bthread_write(transfer->fds[1], transfer->bytes + sent, piece), piece);
    }
    return bthread_close(transfer->fds[1]);
}

static void use_pipe(struct actor *actor)
{
    struct transfer transfer = {.rng = {rng_next(&actor->rng)}};
    unsigned char received[BYTES + 1];
    struct party writer;
    fill(actor, transfer.bytes);
    CHECK_OK(pipe2(transfer.fds, O_CLOEXEC));
    party_start(&writer, random_kind(actor), write_in_pieces, &transfer);
    size_t total = 0;
    for (ssize_t got = -1; got != 0;) {
        struct limit limit = random_limit(actor);
        CHECK_OK(bthread_io_deadline(limit.clock, time_of(&limit)));
        got = bthread_read(transfer.fds[0], received + total, sizeof received - total);
        if (got >= 0)
            total += (size_t)got;
        else if (errno != EINTR)
            CHECK(!succeeded(errno, &limit));
    }
    CHECK_OK(bthread_io_deadline(CLOCK_MONOTONIC, NULL));
    CHECK_EQ(total, BYTES);
    CHECK_OK(memcmp(received, transfer.bytes, BYTES));
    CHECK_OK(party_join(&writer));
    CHECK_OK(bthread_close(transfer.fds[0]));
}

static int file;

static void use_file(struct actor *actor)
{
    unsigned char written[BYTES], read_back[BYTES];
    off_t offset = (off_t)actor->index * BYTES;
    fill(actor, written);
    if (below(actor, 2)) {
        CHECK_EQ(bthread_pwrite(file, written, BYTES, offset), BYTES);
        CHECK_EQ(bthread_pread(file, read_back, BYTES, offset), BYTES);
    } else {
        bthread_io_t ops[] = {
            {BTHREAD_IO_WRITE, file, written, BYTES, offset, .flags = BTHREAD_IO_LINK},
            {BTHREAD_IO_READ, file, read_back, BYTES, offset, .flags = 0}};
        CHECK_OK(bthread_io_batch(ops, 2));
    }
    CHECK_OK(memcmp(read_back, written, BYTES));
}

static void set_up(void)
{
    const char *directory = getenv("TMPDIR");
    char *path;
    CHECK_GT(asprintf(&path, "%s/stress-XXXXXX", directory && *directory ? directory : "."), 0);
    file = mkostemp(path, O_CLOEXEC);
    if (file < 0)
        FAIL("cannot create %s: %s", path, strerror(errno));
    CHECK_OK(unlink(path));
    free(path);
}

static const struct step steps[] = {{"pipe", use_pipe}, {"file", use_file}, {0}};

const struct step_group io_steps = {steps, set_up, NULL};
