AC_PREREQ([2.69])
AC_INIT([bthread-uring], [0.1.0])
AC_CONFIG_SRCDIR([bthread-uring.pc.in])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

dnl libtool's current:revision:age. CONTRIBUTING.md says when each moves.
AC_SUBST([ABI_VERSION], [0:0:0])

AS_CASE([$host], [x86_64-*linux* | aarch64-*linux*], [],
        [AC_MSG_ERROR([bthread-uring needs Linux on x86-64 or aarch64, not $host])])

: "${CFLAGS=-O2 -g}" "${CXXFLAGS=-O2 -g}" "${ARFLAGS=cr}" "${AR_FLAGS=cr}"
AC_SUBST([ARFLAGS])
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AS
AM_PROG_AR
LT_INIT([pic-only])

dnl Packages: name all that are missing at once.
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install it and run autoreconf again])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([missing package: pkg-config])])
PKG_INSTALLDIR
missing=
PKG_CHECK_MODULES([URING], [liburing >= 2.3], [], [missing="$missing
  liburing 2.3 or later (Debian: liburing-dev, Fedora: liburing-devel)"])
PKG_CHECK_MODULES([NUMA], [numa], [], [missing="$missing
  libnuma (Debian: libnuma-dev, Fedora: numactl-devel)"])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([missing packages:$missing])])

AC_ARG_WITH([criterion], [AS_HELP_STRING([--without-criterion], [do not build the test suite])],
            [], [with_criterion=check])
have_criterion=no
AS_IF([test "$with_criterion" != no],
      [PKG_CHECK_MODULES([CRITERION], [criterion >= 2.4], [have_criterion=yes], [:])])
AS_IF([test "$with_criterion,$have_criterion" = yes,no],
      [AC_MSG_ERROR([missing package: Criterion 2.4 or later (Debian: libcriterion-dev)])])
AM_CONDITIONAL([HAVE_CRITERION], [test "$have_criterion" = yes])

dnl Only the kvd example uses zlib, for its checksums.
PKG_CHECK_MODULES([ZLIB], [zlib], [kvd=yes], [kvd="no: it needs zlib (Debian: zlib1g-dev)"])
AM_CONDITIONAL([HAVE_ZLIB], [test "$kvd" = yes])

AC_CHECK_HEADERS([valgrind/valgrind.h])

dnl BTU_ADD_CFLAG(VARIABLE, FLAG): append FLAG to VARIABLE if the C compiler accepts it.
AC_DEFUN([BTU_ADD_CFLAG], [
    AC_MSG_CHECKING([whether $CC accepts $2])
    saved_CFLAGS=$CFLAGS
    CFLAGS="$CFLAGS -Werror $2"
    AC_COMPILE_IFELSE([AC_LANG_SOURCE([int probe;])], [accepted=yes $1="$$1 $2"], [accepted=no])
    CFLAGS=$saved_CFLAGS
    AC_MSG_RESULT([$accepted])
    AC_SUBST([$1])])

dnl A frame larger than the guard page must touch the guard rather than step over it.
BTU_ADD_CFLAG([PROBE_FLAGS], [-fstack-clash-protection])
dnl The context switch keeps no shadow stack, so its objects must not claim one.
BTU_ADD_CFLAG([SWITCH_FLAGS], [-fcf-protection=none])
dnl Prefetching for a write; x86-64 processors that lack it take it for a no-op.
BTU_ADD_CFLAG([TUNING_FLAGS], [-mprfchw])
dnl Pairing two pointer stores in a vector register delays the loads that follow.
BTU_ADD_CFLAG([TUNING_FLAGS], [-fno-tree-slp-vectorize])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNING_FLAGS="-Wall -Wextra"
AS_IF([test "$enable_werror" = yes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])

AC_ARG_ENABLE([sanitizer],
              [AS_HELP_STRING([--enable-sanitizer=KIND],
                              [build with address, thread, undefined or address,undefined])],
              [], [enable_sanitizer=no])
AS_CASE([$enable_sanitizer],
        [no], [SANITIZER_FLAGS=],
        [address | thread | undefined | address,undefined],
        [SANITIZER_FLAGS="-fsanitize=$enable_sanitizer -fno-sanitize-recover=all -fno-omit-frame-pointer"],
        [AC_MSG_ERROR([--enable-sanitizer takes address, thread, undefined or address,undefined, not '$enable_sanitizer'])])
AC_SUBST([SANITIZER_FLAGS])
AC_SUBST([SANITIZER], [${enable_sanitizer%,undefined}])

AC_ARG_ENABLE([race-points],
              [AS_HELP_STRING([--enable-race-points], [for tests: delay at the marked race points])],
              [], [enable_race_points=no])
AS_IF([test "$enable_race_points" = yes],
      [AC_DEFINE([BTU_RACE_POINTS], [1], [Insert seeded delays at the marked race points.])])

AC_ARG_ENABLE([coverage],
              [AS_HELP_STRING([--enable-coverage], [count the library's lines for 'make coverage'])],
              [], [enable_coverage=no])
AS_IF([test "$enable_coverage" = yes], [COVERAGE_FLAGS="--coverage -fprofile-update=atomic"])
AC_SUBST([COVERAGE_FLAGS])

AC_CONFIG_FILES([Makefile bthread-uring.pc])
AC_OUTPUT

AS_IF([test "$have_criterion" = yes], [tests=yes],
      [tests="no: 'make check' needs Criterion (Debian: libcriterion-dev)"])
AC_MSG_NOTICE([$PACKAGE_STRING
  prefix       $prefix
  compiler     $CC $CFLAGS
  sanitizer    $enable_sanitizer
  race points  $enable_race_points
  kvd example  $kvd
  tests        $tests])
