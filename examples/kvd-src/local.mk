# Built as a user would build it: the public headers and the shared library, nothing else.
noinst_LIBRARIES = examples/kvd-src/libkvd.a
examples_kvd_src_libkvd_a_CPPFLAGS = $(PUBLIC_CPPFLAGS) $(ZLIB_CFLAGS)
examples_kvd_src_libkvd_a_SOURCES = \
	examples/kvd-src/client.c \
	examples/kvd-src/client.h \
	examples/kvd-src/compactor.c \
	examples/kvd-src/files.c \
	examples/kvd-src/index.c \
	examples/kvd-src/log.c \
	examples/kvd-src/log.h \
	examples/kvd-src/main.c \
	examples/kvd-src/resp.c \
	examples/kvd-src/resp.h \
	examples/kvd-src/shard.h \
	examples/kvd-src/slice.h \
	examples/kvd-src/store.c \
	examples/kvd-src/store.h \
	examples/kvd-src/writer.c

# The objects sit in an archive because the tests link them too.
KVD_LIBS = examples/kvd-src/libkvd.a $(PUBLIC_LIB) $(ZLIB_LIBS)

noinst_PROGRAMS += examples/kvd
examples_kvd_SOURCES =
examples_kvd_LDADD = $(KVD_LIBS)
examples_kvd_LDFLAGS = $(AM_LDFLAGS) -no-install
