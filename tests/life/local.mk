SUITES += tests/life/suite
tests_life_suite_LDADD = $(SUITE_LIBS)
tests_life_suite_SOURCES =
