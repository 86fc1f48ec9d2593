SUITES += tests/sync/suite
tests_sync_suite_LDADD = $(SUITE_LIBS)
tests_sync_suite_SOURCES = \
	tests/sync/barrier.c \
	tests/sync/butex.c \
	tests/sync/cond.c \
	tests/sync/countdown.c \
	tests/sync/mutex.c \
	tests/sync/once.c \
	tests/sync/party.c \
	tests/sync/party.h \
	tests/sync/queued.c \
	tests/sync/queued.h \
	tests/sync/races.c \
	tests/sync/rwlock.c \
	tests/sync/sem.c \
	tests/sync/stress.c \
	tests/sync/suite.h \
	tests/sync/waits.c

check_PROGRAMS += tests/sync/stress/stress
tests_sync_stress_stress_LDADD = tests/support/sanitizers.$(OBJEXT) tests/support/libsupport.a \
	$(CORE_LIB)
tests_sync_stress_stress_SOURCES = \
	tests/sync/party.c \
	tests/sync/stress/handoffs.c \
	tests/sync/stress/io.c \
	tests/sync/stress/locks.c \
	tests/sync/stress/main.c \
	tests/sync/stress/stress.h \
	tests/sync/stress/threads.c
