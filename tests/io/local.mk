SUITES += tests/io/suite
tests_io_suite_LDADD = $(SUITE_LIBS)
tests_io_suite_SOURCES =
