#!/bin/bash
# Builds a user's C program with -O2 -flto, against the shared and the static library. In a tree
# configured with CFLAGS='-O2 -flto', the optimiser then sees the static library's code as well.
# shellcheck source=tests/package/common.sh
. "$(dirname "$0")/../package/common.sh"
need_plain_build
need_shared_library

static_library=${shared_library%.so}.a
read -ra dependencies < <($PKG_CONFIG --libs liburing numa)
run_cc -O2 -flto -I"$top_srcdir/include" -c "$top_srcdir/tests/api/build_modes.c"

run_cc -O2 -flto build_modes.o "$shared_library" -pthread -o shared
LD_LIBRARY_PATH=${shared_library%/*} timeout 60 ./shared || fail "failed with the shared library"

[[ -e $static_library ]] || skip "the static library is not built"
run_cc -O2 -flto build_modes.o "$static_library" "${dependencies[@]}" -pthread -o static
timeout 60 ./static || fail "failed with the static library"
