LIBRARY_FILES += \
	lib/sync/barrier.c \
	lib/sync/butex.c \
	lib/sync/butex.h \
	lib/sync/cond.c \
	lib/sync/countdown.c \
	lib/sync/lock.c \
	lib/sync/lock.h \
	lib/sync/mutex.c \
	lib/sync/mutex.h \
	lib/sync/once.c \
	lib/sync/relay.c \
	lib/sync/relay.h \
	lib/sync/rwlock.c \
	lib/sync/sem.c \
	lib/sync/waitq.c \
	lib/sync/waitq.h
LIBRARY_FILES += \
	lib/sync/berror.c \
	lib/sync/execq.c \
	lib/sync/execq_tasks.c \
	lib/sync/execq_tasks.h \
	lib/sync/handle_list.c \
	lib/sync/id.c \
	lib/sync/id.h \
	lib/sync/key.c
