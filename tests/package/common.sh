#!/bin/bash
# Sourced by the checks in this folder. Gives them an empty $scratch to work in.
set -euo pipefail
export LC_ALL=C

: "${top_srcdir:?run this through make}" "${top_builddir:?}"
shared_library=$top_builddir/.libs/libbthread-uring.so

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    echo "$*" >&2
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

# These checks look at the package rather than at its behaviour, so one plain build is enough.
need_plain_build() {
    [[ $SANITIZER == no ]] || skip "this is a sanitizer build"
    [[ -z $COVERAGE_FLAGS ]] || skip "this is a coverage build"
}

need_shared_library() {
    [[ -e $shared_library ]] || skip "the shared library is not built"
}

# CC and CXX may hold several words.
run_cc() {
    $CC -std=gnu11 -Wall -Wextra -Werror "$@"
}

run_cxx() {
    $CXX -std=gnu++11 -Wall -Wextra -Werror "$@"
}

# The source names of the public calls, sorted.
declared_calls() {
    cat "$top_srcdir"/include/bthread/*.h | grep -v '^#' |
        grep -o 'BTHREAD_LINK([a-z0-9_]*)' | sed 's/.*(\(.*\))/\1/' | sort -u
}

# same NAME LIST NAME LIST: fails, showing the difference, unless both files hold the same lines.
same() {
    diff --unified=0 --label "$1" --label "$3" "$2" "$4" >&2 || fail "$1 and $3 differ"
}
