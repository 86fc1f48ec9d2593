SUITES += tests/life/suite
tests_life_suite_LDADD = $(SUITE_LIBS)
tests_life_suite_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc \
	-Wl,--wrap=mmap,--wrap=munmap,--wrap=pthread_create,--wrap=eventfd,--wrap=epoll_create1 \
	-Wl,--wrap=io_uring_queue_init_params
tests_life_suite_SOURCES = \
	tests/life/blocked.c \
	tests/life/checkers.c \
	tests/life/denied.c \
	tests/life/faults.c \
	tests/life/faults.h \
	tests/life/fork.c \
	tests/life/life.c \
	tests/life/life.h \
	tests/life/overflow.c \
	tests/life/process.c \
	tests/life/shortage.c \
	tests/life/stacks.c \
	tests/life/workload.c

check_PROGRAMS += tests/life/subject tests/life/loader
tests_life_subject_SOURCES = tests/life/subject.c tests/life/life.c tests/life/workload.c
tests_life_subject_LDADD = tests/support/libsupport.a $(CORE_LIB)
tests_life_loader_LDADD = tests/support/libsupport.a

SHELL_CHECKS += tests/life/switch-notes.sh
