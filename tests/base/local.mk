SUITES += tests/base/suite
tests_base_suite_LDADD = $(SUITE_LIBS)
tests_base_suite_SOURCES =
