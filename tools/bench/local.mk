# bthread-bench measures the shared library, as users get it. It borrows only the settings' syntax.
bin_PROGRAMS += tools/bthread-bench
tools_bthread_bench_CPPFLAGS = $(AM_CPPFLAGS)
tools_bthread_bench_LDADD = $(PUBLIC_LIB) -lm
tools_bthread_bench_SOURCES = \
	lib/base/settings_parse.c \
	tools/bench/commands.h \
	tools/bench/io.c \
	tools/bench/io_workloads.c \
	tools/bench/io_workloads.h \
	tools/bench/machine.c \
	tools/bench/main.c \
	tools/bench/options.c \
	tools/bench/options.h \
	tools/bench/report.c \
	tools/bench/report.h \
	tools/bench/rows.c \
	tools/bench/rows.h \
	tools/bench/sched.c \
	tools/bench/steal.c \
	tools/bench/steal.h \
	tools/bench/steal_probe.c \
	tools/bench/steal_svg.c \
	tools/bench/svg.c \
	tools/bench/svg.h \
	tools/bench/workloads/calls.c \
	tools/bench/workloads/fairness.c \
	tools/bench/workloads/file.c \
	tools/bench/workloads/harness.c \
	tools/bench/workloads/harness.h \
	tools/bench/workloads/isolate.c \
	tools/bench/workloads/isolate.h \
	tools/bench/workloads/locks.c \
	tools/bench/workloads/objects.c \
	tools/bench/workloads/runtime.h \
	tools/bench/workloads/runtime_bthread.h \
	tools/bench/workloads/runtime_bthread_api.h \
	tools/bench/workloads/runtime_bthread_extra.h \
	tools/bench/workloads/runtime_bthread_sync.h \
	tools/bench/workloads/samples.c \
	tools/bench/workloads/samples.h \
	tools/bench/workloads/scratch.c \
	tools/bench/workloads/scratch.h \
	tools/bench/workloads/socket.c \
	tools/bench/workloads/stuck.c \
	tools/bench/workloads/threads.c \
	tools/bench/workloads/time.c \
	tools/bench/workloads/workload.h
