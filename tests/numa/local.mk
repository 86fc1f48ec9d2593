SUITES += tests/numa/suite
tests_numa_suite_LDADD = $(SUITE_LIBS)
tests_numa_suite_SOURCES = \
	tests/numa/common.c \
	tests/numa/common.h \
	tests/numa/kernel_files.c \
	tests/numa/placement.c \
	tests/numa/pool.c \
	tests/numa/stack.c \
	tests/numa/topology.c

# Built by 'make check', but run only inside the guests.
check_PROGRAMS += tests/numa/guest/suite
tests_numa_guest_suite_LDADD = $(SUITE_LIBS)
tests_numa_guest_suite_SOURCES = \
	tests/numa/common.c \
	tests/numa/guest/guest.h \
	tests/numa/guest/nodes.c \
	tests/numa/guest/self.c \
	tests/numa/guest/self.h \
	tests/numa/guest/wall_clock.c
EXTRA_DIST += tests/numa/guest/init tests/numa/guest/run

GUEST_FILES = tools/bthread-info tests/numa/guest/suite tests/numa/suite tests/sched/suite \
	tests/io/suite

PHONY_TARGETS += check-numa
check-numa: $(GUEST_FILES)
	@$(top_srcdir)/tests/numa/guest/run $(GUEST_FILES)

CLEANFILES += guest/*.log guest/*.verdict guest/linux-6.1 guest/linux-6.12
