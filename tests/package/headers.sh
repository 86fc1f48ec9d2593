#!/bin/bash
# Each public header compiles alone, and twice over, as strict C11 and C++11.
# shellcheck source=tests/package/common.sh
. "$(dirname "$0")/common.sh"
need_plain_build

flags=(-fsyntax-only -pedantic -Wshadow -Wundef -I"$top_srcdir/include")
for header in "$top_srcdir"/include/bthread/*.h; do
    name=bthread/${header##*/}
    printf '#include <%s>\n#include <%s>\nint main(void) { return 0; }\n' "$name" "$name" >alone.c
    run_cc -std=c11 -Wstrict-prototypes "${flags[@]}" alone.c || fail "<$name> is not C11"
    run_cxx -std=c++11 "${flags[@]}" -x c++ alone.c || fail "<$name> is not C++11"
done
