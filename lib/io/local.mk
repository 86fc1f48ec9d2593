LIBRARY_FILES += \
	lib/io/batch.c \
	lib/io/bell.c \
	lib/io/bell.h \
	lib/io/buffer.c \
	lib/io/caller.c \
	lib/io/connection.c \
	lib/io/cursor.h \
	lib/io/descriptor.c \
	lib/io/descriptor.h \
	lib/io/disk.c \
	lib/io/disk.h \
	lib/io/file.c \
	lib/io/message.c \
	lib/io/message.h \
	lib/io/path.c \
	lib/io/poll.c \
	lib/io/result.h \
	lib/io/stream.c \
	lib/io/stream.h \
	lib/io/transfer.c \
	lib/io/transfer.h \
	lib/io/waiter.c \
	lib/io/waiter.h
