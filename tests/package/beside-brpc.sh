#!/bin/bash
# The library shares a process with a stand-in for libbrpc, in either link order.
# shellcheck source=tests/package/common.sh
. "$(dirname "$0")/common.sh"
need_plain_build
need_shared_library

declared_calls | sed 's/.*/CALL(&)/' >calls.inc
run_cxx -shared -fPIC -I. "$top_srcdir/tests/package/brpc_stand_in.cc" -o libstand-in.so
stand_in=$scratch/libstand-in.so
export LD_LIBRARY_PATH=${shared_library%/*}

# Without optimisation the C++ wrappers are real functions, which a namesake could replace.
run_cc -c -I"$top_srcdir/include" "$top_srcdir/tests/package/user.c" -o c.o
run_cxx -c -O0 -fPIC -I"$top_srcdir/include" "$top_srcdir/tests/package/user.cc" -o cxx.o

# coexist OBJECT LIBRARY LIBRARY
coexist() {
    run_cxx -pthread -Wl,--no-as-needed "$@" -o user
    [[ $(timeout 60 ./user) == $'stand-in\nok' ]] || fail "failed when linked as: $*"
}

for object in c.o cxx.o; do
    coexist $object "$shared_library" "$stand_in"
    coexist $object "$stand_in" "$shared_library"
done

# No inline function of any header may have a name that libbrpc could have too.
for header in "$top_srcdir"/include/bthread/*.h; do
    echo "#include <bthread/${header##*/}>"
done >all.cc
if run_cxx -fkeep-inline-functions -fsyntax-only -x c++ /dev/null 2>/dev/null; then
    run_cxx -c -fkeep-inline-functions -I"$top_srcdir/include" all.cc
    nm --extern-only all.o | grep -iE 'bthread|butex' >symbols
    ! grep -v bthread_uring symbols || fail "these symbols are outside the inline namespace"
fi
