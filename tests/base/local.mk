SUITES += tests/base/suite
tests_base_suite_LDADD = $(SUITE_LIBS)
tests_base_suite_SOURCES =
tests_base_suite_SOURCES += tests/base/biased_lock.c tests/base/wheel.c
tests_base_suite_SOURCES += tests/base/settings.c
