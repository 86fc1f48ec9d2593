LIBRARY_FILES += \
	lib/numa/cgroup.c \
	lib/numa/guard.c \
	lib/numa/guard.h \
	lib/numa/machine.c \
	lib/numa/machine.h \
	lib/numa/map_reserve.c \
	lib/numa/map_reserve.h \
	lib/numa/memory.c \
	lib/numa/memory.h \
	lib/numa/pool.c \
	lib/numa/pool.h \
	lib/numa/pool_depot.c \
	lib/numa/pool_depot.h \
	lib/numa/pool_registry.c \
	lib/numa/pool_registry.h \
	lib/numa/pool_thread.c \
	lib/numa/stack.c \
	lib/numa/stack.h \
	lib/numa/stack_depot.h \
	lib/numa/stack_slab.c \
	lib/numa/stack_slab.h \
	lib/numa/topology.c \
	lib/numa/topology.h \
	lib/numa/trim.c \
	lib/numa/trim.h \
	lib/base/valgrind.h
