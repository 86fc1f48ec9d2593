bin_PROGRAMS += examples/treewc
examples_treewc_CPPFLAGS = $(PUBLIC_CPPFLAGS)
examples_treewc_LDADD = $(CORE_LIB)
examples_treewc_SOURCES = examples/treewc.c
