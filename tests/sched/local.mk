SUITES += tests/sched/suite
tests_sched_suite_LDADD = $(SUITE_LIBS)
tests_sched_suite_SOURCES =
