bin_PROGRAMS += tools/bthread-info
tools_bthread_info_SOURCES = tools/info/facts.c tools/info/facts.h tools/info/main.c
tools_bthread_info_LDADD = $(CORE_LIB)

dist_pkgdata_DATA += tools/bthread-gdb.py
