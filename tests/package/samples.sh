#!/bin/bash
# Compiles every ```c and ```cpp block of the Markdown files, and the EXAMPLES of the library's man
# pages. A block is a whole source file, with its includes; one that has a main is linked too.
# A ```cmake block must be the project that 'make installcheck' builds.
# shellcheck source=tests/package/common.sh
. "$(dirname "$0")/common.sh"
need_plain_build
need_shared_library
shopt -s nullglob

# Each block goes to a file named after its page and first line.
awk '
    function begin(suffix) { out = FILENAME; sub(/.*\//, "", out); out = out ":" FNR "." suffix }
    /^ *``` *$/ || /^\.EE/ { close(out); out = "" }
    out && FILENAME !~ /\.md$/ { gsub(/\\-/, "-"); gsub(/\\e/, "\\") }
    out { print > out }
    /^ *```c$/ || /^\.EX/ { begin("c") }
    /^ *```(cpp|c\+\+)$/ { begin("cc") }
    /^ *```cmake$/ { begin("cmake") }
' "$top_srcdir"/*.md "$top_srcdir"/docs/*.md "$top_srcdir"/man/*.[37]

samples=(./*.c ./*.cc)
((${#samples[@]} > 0)) || fail "found no samples"
for sample in "${samples[@]}"; do
    if [[ $sample == *.c ]]; then compile=run_cc; else compile=run_cxx; fi
    if grep -q '^int main(' "$sample"; then
        flags=("$shared_library" -pthread -o sample)
    else
        flags=(-fsyntax-only -Wno-unused-function)
    fi
    $compile -I"$top_srcdir/include" "$sample" "${flags[@]}" || fail "$sample does not build"
done

for sample in ./*.cmake; do
    same "$sample" "$sample" tests/package/CMakeLists.txt "$top_srcdir/tests/package/CMakeLists.txt"
done
