SHELL_CHECKS += \
	tests/package/beside-brpc.sh \
	tests/package/binary.sh \
	tests/package/headers.sh \
	tests/package/manual.sh \
	tests/package/samples.sh

EXTRA_DIST += \
	tests/package/CMakeLists.txt \
	tests/package/brpc_stand_in.cc \
	tests/package/common.sh \
	tests/package/installed.sh \
	tests/package/user.c \
	tests/package/user.cc

installcheck-local:
	@$(TEST_ENVIRONMENT) bindir='$(DESTDIR)$(bindir)' libdir='$(DESTDIR)$(libdir)' \
		mandir='$(DESTDIR)$(mandir)' PKG_CONFIG_SYSROOT_DIR='$(DESTDIR)' \
		PKG_CONFIG_PATH='$(DESTDIR)$(pkgconfigdir)'"$${PKG_CONFIG_PATH:+:$$PKG_CONFIG_PATH}" \
		$(top_srcdir)/tests/package/installed.sh
