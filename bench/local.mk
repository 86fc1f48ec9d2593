# make bench [ROWS='yield spawn'] [BRPC_PREFIX=DIR] [PHOTON_PREFIX=DIR] [ARGOBOTS_PREFIX=DIR]
# make hands the variables of its command line to compare.py through the environment.
PHONY_TARGETS += bench bench-wide
COMPARE = CC='$(CC)' CXX='$(CXX)' python3 -B $(top_srcdir)/bench/compare.py $(BENCH_FLAGS) $(ROWS)

bench: $(PUBLIC_LIB) tools/bthread-bench$(EXEEXT)
	@$(COMPARE)

bench-wide: $(PUBLIC_LIB) tools/bthread-bench$(EXEEXT)
	@$(COMPARE) --wide

CLEANFILES += bench/drivers/*
EXTRA_DIST += \
	bench/adapters/argobots.h \
	bench/adapters/boost_fiber.h \
	bench/adapters/brpc.h \
	bench/adapters/os_threads.h \
	bench/adapters/photon.h \
	bench/adapters/pthread_callers.h \
	bench/adapters/pthreads.h \
	bench/adapters/semaphore_from_cond.h \
	bench/compare.py \
	bench/driver.c \
	bench/go/io.go \
	bench/go/main.go \
	bench/go/sched.go \
	bench/render.py \
	bench/results.py \
	bench/rows.py \
	bench/runtimes.py
