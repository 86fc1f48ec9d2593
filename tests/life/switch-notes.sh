#!/bin/bash
# The linker marks a program for shadow stacks only if every object is, and gives it an executable
# stack if any object lacks a note. So the switch's objects decide, whatever the compiler's flags.
set -euo pipefail

object=$(mktemp)
trap 'rm -f "$object"' EXIT
read -ra compiler <<<"${CC:?}"
case $("${compiler[@]}" -dumpmachine) in
x86_64*) hardening=-fcf-protection=full ;;
*) hardening=-mbranch-protection=standard ;;
esac

for source in "${top_srcdir:?}"/lib/arch/*.S; do
    "${compiler[@]}" "$hardening" -c "$source" -o "$object"
    marks=$(readelf --wide --notes --sections "$object")
    if grep -E 'SHSTK|IBT|GCS|BTI|PAC' <<<"$marks"; then
        echo "$source claims control-flow protection that it lacks"
        exit 1
    fi
    if ! grep -F .note.GNU-stack <<<"$marks" | grep -qv ' X '; then
        echo "$source asks for an executable stack"
        exit 1
    fi
done
