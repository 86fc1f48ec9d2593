SUITES += tests/tools/suite
tests_tools_suite_LDADD = $(SUITE_LIBS)
tests_tools_suite_SOURCES =

tests_tools_suite_SOURCES += tests/tools/bench.c tools/bench/workloads/isolate.c \
	tools/bench/workloads/samples.c
tests_tools_suite_LDADD += -lm
SHELL_CHECKS += tests/tools/bench.py bench/compare_test.py
