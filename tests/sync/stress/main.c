/* The options, the actors' loop and the watchdog. */
#include "stress.h"

#include <bthread/stats.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "Usage: stress [--seconds S] [--workers N] [--seed N] [--patience S] [--only STEP]\n"
    "Mixes all of the library's waits from all kinds of caller, and checks the results.\n"
    "  --seconds S    how long to run (10)\n"
    "  --workers N    worker threads (the library's default)\n"
    "  --seed N       fixes each actor's choices, though not their interleaving (a fresh one)\n"
    "  --patience S   a step that takes longer is reported as a hang (30)\n"
    "  --only STEP    takes no other step, except for interrupts\n";

enum { STEPS_MAX = 32, REPORTS = 10, WATCH_US = 20000 };

static const struct step_group *const groups[] = {&lock_steps, &handoff_steps, &thread_steps,
                                                  &io_steps, NULL};

static double seconds = 10, patience = 30;
static const char *only;
static const struct step *steps[STEPS_MAX];
static int step_count;
static struct actor actors[ACTORS];
static bthread_sem_t start_line; /* interrupts need every actor's id */
static atomic_bool time_is_up;

struct limit random_limit(struct actor *actor)
{
    clockid_t clock = below(actor, 2) ? CLOCK_MONOTONIC : CLOCK_REALTIME;
    return (struct limit){clock, deadline_in_us(clock, below(actor, 210) - 10), below(actor, 2)};
}

bool succeeded(int error, const struct limit *limit)
{
    if (error) {
        CHECK_EQ(error, ETIMEDOUT);
        CHECK(limit->is_set && deadline_passed(limit->clock, &limit->time));
    }
    return !error;
}

void dawdle(rng_t *rng)
{
    uint64_t choice = rng_below(rng, 16);
    if (choice == 0)
        bthread_usleep(1 + rng_below(rng, 100));
    else if (choice < 4)
        bthread_yield();
    else if (choice < 7)
        spin_us((int64_t)rng_below(rng, 8));
}

enum kind random_kind(struct actor *actor)
{
    return below(actor, 8) ? STACKED : below(actor, KINDS);
}

void interrupt_an_actor(struct actor *actor)
{
    const struct party *victim = &actors[below(actor, ACTORS)].party;
    if (victim->kind != PLAIN_PTHREAD)
        CHECK(bthread_interrupt(victim->id) == 0 || time_is_up);
}

static int act(void *arg)
{
    struct actor *actor = arg;
    CHECK_OK(bthread_sem_wait(&start_line));
    do {
        const struct step *step = steps[below(actor, step_count)];
        actor->step = step->name;
        step->take(actor);
        if (below(actor, 8) == 0)
            interrupt_an_actor(actor);
        actor->steps_taken++;
        /* Scheduling is cooperative, and a run of steps may happen never to park. */
        if (below(actor, 8) == 0)
            bthread_yield();
    } while (!time_is_up);
    return 0;
}

static void report(double elapsed)
{
    unsigned long total = 0;
    for (int i = 0; i < ACTORS; i++)
        total += actors[i].steps_taken;
    char line[128], *resident = NULL;
    FILE *status = fopen("/proc/self/status", "re");
    while (status && !resident && fgets(line, sizeof line, status))
        resident = strncmp(line, "VmRSS:", 6) ? NULL : line + 6;
    printf("%8.1f s %12lu steps %9ld KiB resident\n", elapsed, total,
           resident ? strtol(resident, NULL, 10) : -1);
    fflush(stdout);
    if (status)
        fclose(status);
}

static void report_hang(const struct actor *stuck)
{
    for (int i = 0; i < ACTORS; i++) {
        const char *step = actors[i].step;
        fprintf(stderr, "actor %d, %s with id %llu: %s\n", i, kind_name(actors[i].party.kind),
                (unsigned long long)actors[i].party.id,
                actors[i].party.done ? "done"
                : step               ? step
                                     : "starting");
    }
    fprintf(stderr, "HANG: actor %d took no step for %g s, with --seed %s\n", stuck->index,
            patience, getenv("BTHREAD_TEST_SEED"));
    alarm(30); /* the dump may need a lock that is part of the hang */
    bthread_dump(STDERR_FILENO);
    abort();
}

/* Returns once every actor has finished. */
static void watch(void)
{
    struct {
        unsigned long steps;
        double at;
    } seen[ACTORS] = {0};
    int64_t start = now_ns();
    int reports = 1;
    for (int running = ACTORS; running;) {
        nap_us(WATCH_US);
        double now = (double)elapsed_us(start) / 1e6;
        time_is_up = now >= seconds;
        running = 0;
        for (int i = 0; i < ACTORS; i++) {
            running += !actors[i].party.done;
            if (actors[i].party.done || actors[i].steps_taken != seen[i].steps) {
                seen[i].steps = actors[i].steps_taken;
                seen[i].at = now;
            } else if (now - seen[i].at > patience) {
                report_hang(&actors[i]);
            }
        }
        if (!running || (!time_is_up && now >= reports * seconds / REPORTS && now >= reports)) {
            report(now);
            reports++;
        }
    }
}

static void refuse(const char *what, const char *text)
{
    fprintf(stderr, "stress: %s '%s'\n%s", what, text, usage);
    exit(2);
}

static double parse_seconds(const char *text)
{
    char *end;
    double value = strtod(text, &end);
    if (*end || !(value > 0))
        refuse("expected a positive number of seconds, not", text);
    return value;
}

static void parse_options(int argc, char **argv)
{
    static const struct option options[] = {{"seconds", required_argument, NULL, 't'},
                                            {"workers", required_argument, NULL, 'w'},
                                            {"seed", required_argument, NULL, 's'},
                                            {"patience", required_argument, NULL, 'p'},
                                            {"only", required_argument, NULL, 'o'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    char seed[24];
    snprintf(seed, sizeof seed, "%lld", (long long)now_ns());
    setenv("BTHREAD_TEST_SEED", seed, 0);
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 't') {
            seconds = parse_seconds(optarg);
        } else if (option == 'p') {
            patience = parse_seconds(optarg);
        } else if (option == 'w') {
            if (bthread_configure("concurrency", optarg))
                exit(2);
        } else if (option == 's') {
            setenv("BTHREAD_TEST_SEED", optarg, 1);
        } else if (option == 'o') {
            only = optarg;
        } else {
            fputs(usage, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? 0 : 2);
        }
    }
    if (optind < argc)
        refuse("unexpected argument", argv[optind]);
}

int main(int argc, char **argv)
{
    parse_options(argc, argv);
    for (const struct step_group *const *group = groups; *group; group++) {
        for (const struct step *step = (*group)->steps; step->name; step++) {
            CHECK_LT(step_count, STEPS_MAX);
            if (!only || strcmp(only, step->name) == 0)
                steps[step_count++] = step;
        }
        if ((*group)->set_up)
            (*group)->set_up();
    }
    if (step_count == 0)
        refuse("there is no step called", only);

    for (int i = 0; i < ACTORS; i++) {
        actors[i].index = i;
        actors[i].rng = rng_stream((uint64_t)i);
        party_start(&actors[i].party, i < 2 * KINDS ? i % KINDS : STACKED, act, &actors[i]);
    }
    CHECK_OK(bthread_sem_post_n(&start_line, ACTORS));
    watch();
    for (int i = 0; i < ACTORS; i++)
        party_join(&actors[i].party);

    alarm((unsigned)patience + 1);
    for (const struct step_group *const *group = groups; *group; group++) {
        if ((*group)->check_at_end)
            (*group)->check_at_end();
    }
    printf("passed on %d workers\n", bthread_getconcurrency());
    return 0;
}
