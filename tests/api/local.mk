SUITES += tests/api/suite
tests_api_suite_LDADD = $(SUITE_LIBS)
tests_api_suite_SOURCES = \
	tests/api/attrs.c \
	tests/api/common.h \
	tests/api/exceptions.cc \
	tests/api/execq.c \
	tests/api/execution_queue.cc \
	tests/api/exit.c \
	tests/api/ids.c \
	tests/api/interrupt.c \
	tests/api/keys.c \
	tests/api/threads.c \
	tests/api/timers.c \
	tests/api/workers.c \
	tests/api/wrappers.cc

SHELL_CHECKS += tests/api/build_modes.sh
EXTRA_DIST += tests/api/build_modes.c
