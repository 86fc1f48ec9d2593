LIBRARY_FILES += \
	lib/arch/context.h \
	lib/arch/context_aarch64.S \
	lib/arch/context_x86_64.S
