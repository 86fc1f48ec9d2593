SUITES += tests/uring/suite
tests_uring_suite_LDADD = $(SUITE_LIBS)
tests_uring_suite_SOURCES = tests/uring/ring.c
