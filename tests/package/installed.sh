#!/bin/bash
# What 'make installcheck' runs: uses the installed files alone, as a user would.
# shellcheck source=tests/package/common.sh
. "$(dirname "$0")/common.sh"

: "${bindir:?}" "${libdir:?}" "${mandir:?}"
here=$top_srcdir/tests/package
export LD_LIBRARY_PATH=$libdir${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# works WHAT PROGRAM
works() {
    [[ $(timeout 60 "$2") == ok ]] || fail "FAIL $1"
    echo "PASS $1"
}

# try_form NAME FLAG...
try_form() {
    run_cc "$here/user.c" "${@:2}" -o user
    works "C, $1" ./user
    run_cxx "$here/user.cc" "${@:2}" -o user
    works "C++, $1" ./user
}

if [[ -e $libdir/libbthread-uring.so ]]; then
    read -ra flags < <($PKG_CONFIG --cflags --libs bthread-uring)
    try_form shared "${flags[@]}"
    grep -q 'NEEDED.*libbthread-uring' <(readelf --dynamic user) || fail "that was not shared"

    if command -v cmake >/dev/null; then
        (unset MAKEFLAGS && cmake -S "$here" -B cmake && cmake --build cmake) >cmake.log
        works CMake cmake/user
    else
        echo "SKIP CMake: it is not installed"
    fi
fi

if [[ -e $libdir/libbthread-uring.a && $SANITIZER == no ]]; then
    read -ra flags < <($PKG_CONFIG --static --cflags --libs bthread-uring)
    try_form static -static "${flags[@]}"
fi

mkdir tree
printf 'one\ntwo\n' >tree/file
[[ $("$bindir/treewc" tree) == "2 8 1" ]] || fail "FAIL treewc"
"$bindir/bthread-info" >/dev/null
"$bindir/bthread-bench" steal --quick >/dev/null
echo "PASS treewc, bthread-info and bthread-bench"

for call in $(declared_calls); do
    [[ -s $mandir/man3/$call.3 ]] || fail "FAIL 'man $call' finds nothing"
done
echo "PASS a man page for every call"
