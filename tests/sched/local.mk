SUITES += tests/sched/suite
tests_sched_suite_LDADD = $(SUITE_LIBS) -lm
tests_sched_suite_SOURCES = \
	tests/sched/fairness.c \
	tests/sched/gather.c \
	tests/sched/helpers.h \
	tests/sched/inspection.c \
	tests/sched/run_queue.c \
	tests/sched/stuck.c \
	tests/sched/switch.c \
	tests/sched/wakes.c
