SUITES += tests/io/suite
tests_io_suite_LDADD = $(SUITE_LIBS)
tests_io_suite_SOURCES = \
	tests/io/batch.c \
	tests/io/buffers.c \
	tests/io/cursor.c \
	tests/io/endings.c \
	tests/io/fd_wait.c \
	tests/io/fixture.c \
	tests/io/fixture.h \
	tests/io/helpers.c \
	tests/io/listeners.c \
	tests/io/load.c \
	tests/io/parity.c \
	tests/io/parity.h \
	tests/io/parity_files.c \
	tests/io/parity_streams.c

SHELL_CHECKS += tests/io/treewc.sh
