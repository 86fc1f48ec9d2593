SUITES += tests/api/suite
tests_api_suite_LDADD = $(SUITE_LIBS)
tests_api_suite_SOURCES =
