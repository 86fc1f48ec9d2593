SUITES += tests/kvd/suite
tests_kvd_suite_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/examples $(ZLIB_CFLAGS)
tests_kvd_suite_LDADD = $(SUITE_LIBS) $(ZLIB_LIBS)
tests_kvd_suite_SOURCES = \
	examples/kvd-src/log.c \
	examples/kvd-src/resp.c \
	tests/kvd/commands.c \
	tests/kvd/durability.c \
	tests/kvd/harness.c \
	tests/kvd/harness.h \
	tests/kvd/load.c \
	tests/kvd/load.h \
	tests/kvd/parsers.c \
	tests/kvd/properties.c \
	tests/kvd/properties.h \
	tests/kvd/recovery.c
EXTRA_tests_kvd_suite_DEPENDENCIES = examples/kvd tests/kvd/kvd-watched

check_PROGRAMS += tests/kvd/kvd-watched
tests_kvd_kvd_watched_SOURCES = tests/kvd/watch.c
tests_kvd_kvd_watched_LDADD = tests/support/libsupport.a $(KVD_LIBS)
tests_kvd_kvd_watched_LDFLAGS = $(AM_LDFLAGS) -no-install \
	-Wl,--wrap=bthread_uring_bthread_io_batch \
	-Wl,--wrap=bthread_uring_bthread_fsync \
	-Wl,--wrap=bthread_uring_bthread_ftruncate \
	-Wl,--wrap=bthread_uring_bthread_renameat2 \
	-Wl,--wrap=bthread_uring_bthread_unlinkat \
	-Wl,--wrap=bthread_uring_bthread_send

EXTRA_DIST += tests/kvd/fuzz tests/kvd/fuzz.c tests/kvd/measure.py
