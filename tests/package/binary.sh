#!/bin/bash
# The libraries export the headers' calls and no others, and their ELF marks tell the truth.
# shellcheck source=tests/package/common.sh
. "$(dirname "$0")/common.sh"
need_plain_build
need_shared_library

declared_calls | sed 's/.*/bthread_uring_&@@BTHREAD_URING_0.1/' | sort >declared
nm --dynamic --defined-only "$shared_library" | awk '$2 != "A" { print $3 }' | sort >exported
same "the headers" declared "the exports" exported

readelf --wide --dynamic --program-headers --notes "$shared_library" >elf
grep -q 'GNU_STACK.* RW ' elf || fail "the stack is executable"
grep -q 'FLAGS_1.*NODELETE' elf || fail "dlclose could unmap the workers' code"
! grep -E 'SHSTK|IBT|GCS' elf || fail "it claims control-flow protection that the switch lacks"
! grep TEXTREL elf || fail "its code needs relocating"
! grep -E 'NEEDED.*libstdc\+\+' elf || fail "it links the C++ library"

# Static linking ignores visibility, so every global there needs a prefix too.
archive=${shared_library%.so}.a
if [[ -e $archive ]]; then
    nm --extern-only --defined-only "$archive" | awk 'NF == 3 { print $3 }' >globals
    ! grep -Ev '^(bthread_uring_|btu_|DW\.ref\.)' globals || fail "these globals have no prefix"
fi
