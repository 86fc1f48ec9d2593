# One non-recursive makefile. Each folder's local.mk appends, with paths from the top, to:
#
#   LIBRARY_FILES            the library's .c, .S and private .h files
#   api_HEADERS              public headers, installed as <bthread/...>
#   bin_PROGRAMS             installed programs; noinst_PROGRAMS for the others
#   check_PROGRAMS           programs that only 'make check' needs
#   SUITES                   Criterion binaries, one for each folder of tests/
#   SHELL_CHECKS             executable tests: status 0 passes, 77 skips, any other fails
#   dist_pkgdata_DATA, dist_man_MANS, EXTRA_DIST, CLEANFILES, PHONY_TARGETS
#
# A program links $(CORE_LIB), which is static and also offers the internal btu_ symbols, or
# $(PUBLIC_LIB), the shared library as users get it.

ACLOCAL_AMFLAGS = -I build-aux
AM_MAKEFLAGS = --no-print-directory

PUBLIC_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include
AM_CPPFLAGS = -include config.h $(PUBLIC_CPPFLAGS) -I$(top_srcdir)/lib -I$(top_srcdir)/tests \
	$(URING_CFLAGS) $(NUMA_CFLAGS) $(CRITERION_CFLAGS)
COMMON_FLAGS = -pthread $(WARNING_FLAGS) $(PROBE_FLAGS) $(SANITIZER_FLAGS)
AM_CFLAGS = -std=gnu11 -fexceptions $(COMMON_FLAGS)
AM_CXXFLAGS = -std=gnu++11 $(COMMON_FLAGS)
AM_CCASFLAGS = $(SWITCH_FLAGS) -Wa,--noexecstack
AM_LDFLAGS = -Wl,-z,noexecstack $(COVERAGE_FLAGS)

CORE_LIB = libcore.la
PUBLIC_LIB = libbthread-uring.la
apidir = $(includedir)/bthread-uring/bthread

LIBRARY_FILES =
api_HEADERS =
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS = $(SUITES)
SUITES =
SHELL_CHECKS =
dist_pkgdata_DATA =
dist_man_MANS =
EXTRA_DIST = CONTRIBUTING.md dev docs libbthread-uring.map $(SHELL_CHECKS)
CLEANFILES = $(EXTRA_PROGRAMS)
PHONY_TARGETS =

# The code is compiled once, position-independent, into libcore; both installed forms are made of it.
# -fexceptions in AM_CFLAGS lets bthread_exit's forced unwinding run cleanup handlers in C frames.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES = $(LIBRARY_FILES)
libcore_la_LIBTOOLFLAGS = --tag=disable-static
libcore_la_CFLAGS = $(AM_CFLAGS) $(SWITCH_FLAGS) $(COVERAGE_FLAGS) -fvisibility=hidden -fno-plt \
	-fno-semantic-interposition $(TUNING_FLAGS) -ftls-model=initial-exec
libcore_la_LIBADD = $(URING_LIBS) $(NUMA_LIBS)

# nodelete: workers may still be running the library's code when its last user calls dlclose.
lib_LTLIBRARIES = libbthread-uring.la
libbthread_uring_la_SOURCES =
libbthread_uring_la_LIBADD = libcore.la
libbthread_uring_la_LDFLAGS = $(AM_LDFLAGS) -version-info $(ABI_VERSION) -Wl,-z,nodelete \
	-Wl,-Bsymbolic-functions -Wl,--version-script=$(top_srcdir)/libbthread-uring.map
EXTRA_libbthread_uring_la_DEPENDENCIES = libbthread-uring.map

pkgconfig_DATA = bthread-uring.pc

include include/local.mk
include lib/base/local.mk
include lib/arch/local.mk
include lib/numa/local.mk
include lib/uring/local.mk
include lib/sched/local.mk
include lib/sync/local.mk
include lib/io/local.mk
include tools/local.mk
include tools/bench/local.mk
include examples/local.mk
if HAVE_ZLIB
include examples/kvd-src/local.mk
endif
include bench/local.mk
include man/local.mk

include tests/support/local.mk
include tests/package/local.mk
include tests/models/local.mk
if HAVE_CRITERION
include tests/base/local.mk
include tests/numa/local.mk
include tests/uring/local.mk
include tests/sched/local.mk
include tests/sync/local.mk
include tests/api/local.mk
include tests/io/local.mk
include tests/tools/local.mk
if HAVE_ZLIB
include tests/kvd/local.mk
endif
include tests/life/local.mk
endif

.PHONY: $(PHONY_TARGETS)
