LIBRARY_FILES += \
	lib/base/biased_lock.c \
	lib/base/biased_lock.h \
	lib/base/clock.h \
	lib/base/compiler.h \
	lib/base/counters.c \
	lib/base/counters.h \
	lib/base/futex.c \
	lib/base/futex.h \
	lib/base/list.h \
	lib/base/race.c \
	lib/base/race.h \
	lib/base/sanitizer.h \
	lib/base/settings.c \
	lib/base/settings.h \
	lib/base/settings_parse.c \
	lib/base/settings_parse.h \
	lib/base/spin.c \
	lib/base/spin.h \
	lib/base/thread.c \
	lib/base/thread.h \
	lib/base/wheel.c \
	lib/base/wheel.h
