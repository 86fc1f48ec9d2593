LIBRARY_FILES += \
	lib/uring/backend.c \
	lib/uring/backend.h \
	lib/uring/fixed.c \
	lib/uring/fixed.h \
	lib/uring/helpers.c \
	lib/uring/helpers.h \
	lib/uring/poller.c \
	lib/uring/poller.h \
	lib/uring/request.c \
	lib/uring/request.h \
	lib/uring/ring.c \
	lib/uring/ring.h \
	lib/uring/ring_internal.h \
	lib/uring/ring_sleep.c \
	lib/uring/sqe.c \
	lib/uring/sqe.h
