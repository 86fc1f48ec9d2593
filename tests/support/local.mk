SUITE_LIBS = tests/support/sanitizers.$(OBJEXT) tests/support/libsupport.a $(CORE_LIB) \
	$(CRITERION_LIBS)

check_LIBRARIES = tests/support/libsupport.a
tests_support_libsupport_a_SOURCES = \
	tests/support/callers.h \
	tests/support/check.c \
	tests/support/child.c \
	tests/support/deadline.c \
	tests/support/random.c \
	tests/support/sanitizers.c \
	tests/support/seccomp.c \
	tests/support/support.h

check_PROGRAMS += tests/support/deny
tests_support_deny_LDADD = tests/support/libsupport.a

EXTRA_DIST += tests/support/run-tests tests/support/coverage tests/aarch64/init tests/aarch64/run

TEST_ENVIRONMENT = top_srcdir='$(abs_top_srcdir)' top_builddir='$(abs_top_builddir)' \
	CC='$(CC)' CXX='$(CXX)' PKG_CONFIG='$(PKG_CONFIG)' \
	SANITIZER='$(SANITIZER)' SANITIZER_FLAGS='$(SANITIZER_FLAGS)' COVERAGE_FLAGS='$(COVERAGE_FLAGS)'

RUN_TESTS = $(TEST_ENVIRONMENT) $(top_srcdir)/tests/support/run-tests $(SUITES) -- $(SHELL_CHECKS)

PHONY_TARGETS += check-only check-programs coverage

# Runs the tests as they are, without building anything.
check-only:
	@$(RUN_TESTS)

check-programs: all-am $(check_PROGRAMS) $(SUITES)

coverage: check
	@$(top_srcdir)/tests/support/coverage '$(abs_top_srcdir)'

if HAVE_CRITERION
check-local: check-programs
	@$(RUN_TESTS)
else
check-local:
	@echo "The tests need Criterion (Debian: libcriterion-dev): install it and configure again." >&2
	@exit 1
endif

clean-local:
	rm -rf coverage
	rm -f $(SUITES:=.log) $(SUITES:=.tap.log) $(SHELL_CHECKS:=.log)
	test -z '$(COVERAGE_FLAGS)' || find lib -name '*.gc[dn][ao]' -delete
