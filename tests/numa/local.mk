SUITES += tests/numa/suite
tests_numa_suite_LDADD = $(SUITE_LIBS)
tests_numa_suite_SOURCES =
