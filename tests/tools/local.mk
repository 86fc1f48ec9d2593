SUITES += tests/tools/suite
tests_tools_suite_LDADD = $(SUITE_LIBS)
tests_tools_suite_SOURCES =

tests_tools_suite_SOURCES += tests/tools/bench.c tools/bench/workloads/isolate.c \
	tools/bench/workloads/samples.c
tests_tools_suite_LDADD += -lm
SHELL_CHECKS += tests/tools/bench.py bench/compare_test.py

check_PROGRAMS += tests/tools/debuggee
tests_tools_debuggee_CFLAGS = $(AM_CFLAGS) -fno-optimize-sibling-calls
tests_tools_debuggee_LDADD = tests/support/libsupport.a $(PUBLIC_LIB)
tests_tools_debuggee_LDFLAGS = $(AM_LDFLAGS) -no-install
SHELL_CHECKS += tests/tools/gdb.sh tests/tools/info.py tests/tools/perf.sh
