SUITES += tests/kvd/suite
tests_kvd_suite_LDADD = $(SUITE_LIBS)
tests_kvd_suite_SOURCES =
