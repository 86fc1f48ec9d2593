#!/bin/bash
# perf's DWARF unwinder walks from a bthread's innermost frame to its first, and stops there.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

record() {
    perf record --quiet --no-buildid --no-buildid-cache --no-bpf-event --event cpu-clock:u \
        --freq 500 --call-graph dwarf,4096 --output samples -- "$@"
}

if [[ ${SANITIZER:-no} != no ]] || ! record true; then
    echo "skipped: perf is missing or not permitted, or the build has a sanitizer"
    exit 77
fi
record "${top_builddir:?}/tests/tools/debuggee" spin

# One line a sample, innermost frame first.
perf script --input samples --fields ip,sym --no-inline |
    awk 'NF { chain = chain " " $2; next } { print chain; chain = "" }' >chains
sort chains | uniq -c | sort -rn | sed -n 1,10p

sampled=$(grep -c '^ spin_inner' chains)
whole=$(grep -Ec '^ spin_inner spin_outer spinner_main( [a-z_.0-9]+)* btu_context_start$' chains)
echo "$whole of $sampled samples in spin_inner reach the start of their bthread"
((whole == sampled))
