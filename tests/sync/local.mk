SUITES += tests/sync/suite
tests_sync_suite_LDADD = $(SUITE_LIBS)
tests_sync_suite_SOURCES =
