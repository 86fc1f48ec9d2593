SUITES += tests/tools/suite
tests_tools_suite_LDADD = $(SUITE_LIBS)
tests_tools_suite_SOURCES =
