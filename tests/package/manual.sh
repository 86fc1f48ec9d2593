#!/bin/bash
# Each public call is named and described on one page of section 3, whose synopsis agrees with the
# headers; and each setting is in bthread(7).
# shellcheck source=tests/package/common.sh
. "$(dirname "$0")/common.sh"
need_plain_build

# section TITLE PAGE
section() {
    sed -n "/^\.SH $1\$/,/^\.SH /{/^\.SH /!p}" "$2"
}

{
    declared_calls
    sed -n 's/^#define \(bthread_[a-z_]*\)(.*/\1/p' "$top_srcdir"/include/bthread/*.h
} | sort >declared

for page in "$top_srcdir"/man/*.3; do
    "$top_srcdir/man/names" "$page" | sort | tee -a documented >named

    section SYNOPSIS "$page" | sed '/^\./d; s/\\f[BIRP]//g; s/\\-/-/g' >synopsis.c
    run_cc -D_GNU_SOURCE -fsyntax-only -I"$top_srcdir/include" -xc <(grep -vF '/* macro */' synopsis.c) ||
        fail "the synopsis of $page disagrees with the headers"
    grep -oE '[a-z0-9_]+\(([^*]|$)' synopsis.c | sed 's/(.*//' | sort -u >shown
    same "the names of $page" named "its synopsis" shown

    section DESCRIPTION "$page" | grep -oE '[a-z0-9_]+' | sort -u | comm -12 - named >described
    same "the names of $page" named "its description" described
    for title in '"RETURN VALUE"' ERRORS CALLERS; do
        [[ -n $(section "$title" "$page") ]] || fail "$page has no section $title"
    done
done
same "the headers" declared "the manual" <(sort documented)

for page in "$top_srcdir"/man/*.[13]; do
    name=${page##*/}
    grep -qF "${name%.*} (${name##*.})" <(sed 's/\\-/-/g' "$top_srcdir/man/bthread.7") ||
        fail "bthread(7) does not point to $name"
done

settings=$("$top_builddir/tools/bthread-info" | awk '$1 ~ /^BTHREAD_/ { print $1 }')
[[ -n $settings ]] || fail "bthread-info lists no settings"
for setting in $settings; do
    grep -qF "\\fB$setting\\fR" "$top_srcdir/man/bthread.7" || fail "bthread(7) lacks $setting"
done
