
LIBRARY_FILES += \
	lib/base/settings.c \
	lib/base/settings.h \
	lib/base/settings_parse.c \
	lib/base/settings_parse.h
