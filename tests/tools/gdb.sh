#!/bin/bash
# The gdb script lists parked bthreads and shows their frames: live, from its own core file, and
# from the kernel's where the machine writes those into the working folder.
set -euo pipefail

program=${top_builddir:?}/tests/tools/debuggee
skip() {
    echo "skipped: $*"
    exit 77
}
[[ ${SANITIZER:-no} == no ]] || skip "a sanitizer's shadow memory makes core files huge"
gdb -nx -batch -ex 'python import gdb' 2>/dev/null || skip "no gdb with Python"
sections=$(readelf --sections "$top_builddir/.libs/libbthread-uring.so")
[[ $sections == *.debug_info* ]] || skip "the library was built without -g"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

debug() {
    timeout 60 gdb -nx -batch -iex 'set debuginfod enabled off' \
        -x "${top_srcdir:?}/tools/bthread-gdb.py" "$@" >output 2>&1 || true
    cat output
}

expect() {
    grep -Eq -- "$1" output || {
        echo "FAIL: no line matches: $1"
        exit 1
    }
}

inspect=(-ex 'info bthreads' -ex 'bthread backtrace all' -ex 'bthread backtrace nobody'
    -ex 'bthread select locker' -ex 'frame function wait_for_lock' -ex 'print parcel')

check_inspection() {
    expect '^[0-9]+ +locker +[0-9]+ +waiting: mutex$'
    expect '^[0-9]+ +long sleeper +[0-9]+ +waiting: sleep$'
    expect '^[0-9]+ +observer +[0-9]+ +running$'
    expect '^#[0-9]+ .* in locker_main '
    expect '^#[0-9]+ .* in sleeper_main '
    expect '^#[0-9]+ .* observer_main '
    expect "no live bthread has the id or name 'nobody'"
    expect '^[$]1 = 4242$'
    if grep -E 'Backtrace stopped|Python Exception|^#.* \?\? \(\)$' output; then
        echo "FAIL: a backtrace did not end cleanly"
        exit 1
    fi
}

echo "== live"
debug -ex 'break ready_for_inspection' -ex run "${inspect[@]}" -ex 'bthread gcore saved' \
    -ex 'bthread select locker' -ex continue "$program"
! grep -q 'ptrace: Operation not permitted' output || skip "ptrace is denied"
check_inspection
expect "^$(sed -n 's/^locker id //p' output) +locker "
expect 'exited normally'

echo "== from gdb's core"
debug "${inspect[@]}" "$program" saved
check_inspection

if [[ $(</proc/sys/kernel/core_pattern) == core ]] && ulimit -c unlimited; then
    echo "== from the kernel's core"
    "$program" abort || true
    debug "${inspect[@]}" "$program" core*
    check_inspection
fi
