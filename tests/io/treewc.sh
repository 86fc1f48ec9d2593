#!/bin/sh
# treewc agrees with find and wc, whatever the tree, the back end and the descriptor limit.
set -eu

treewc=$PWD/examples/treewc
work=$(mktemp -d)
trap 'chmod -R u+rwx "$work"; rm -rf "$work"' EXIT
cd "$work"

fail() {
    echo "$*" >&2
    exit 1
}

expect() {
    wanted=$1
    shift
    got=$("$@") || fail "$*: status $?"
    [ "$got" = "$wanted" ] || fail "$*: printed '$got', not '$wanted'"
}

mkdir empty tree
expect "0 0 0" "$treewc" empty

for directory in a a/b 'a/with space' c; do
    mkdir "tree/$directory"
    seq 1 3000 | (cd "tree/$directory" && split -l 25)
done
seq 1 100000 >tree/large
printf 'no newline' >tree/.hidden
: >tree/empty
ln -s large tree/link
ln -s .. tree/a/loop
ln -s missing tree/dangling
mkfifo tree/fifo
counts=$(find tree -type f -exec cat {} + | wc -lc | awk '{ print $1, $2 }')
files=$(find tree -type f | wc -l)

expect "$counts $files" "$treewc" tree
expect "$counts $files" env BTHREAD_IO=threads "$treewc" tree/
expect "$counts $files" env BTHREAD_CONCURRENCY=32 prlimit --nofile=20 "$treewc" tree

# A path longer than PATH_MAX, built from the bottom up.
long=$(printf '%0200d' 0)
mkdir deep
echo line >deep/file
for _ in $(seq 45); do
    mkdir above
    mv deep "above/$long"
    mv above deep
done
expect "1 5 1" "$treewc" deep

status=0
"$treewc" missing >/dev/null 2>errors || status=$?
{ [ $status = 1 ] && grep -q missing errors; } || fail "a missing directory was not reported"

# root reads anything, unless it gives that right up.
unprivileged() {
    if [ "$(id -u)" = 0 ]; then
        setpriv --bounding-set=-dac_override,-dac_read_search "$@"
    else
        "$@"
    fi
}
echo secret >tree/c/unreadable
chmod 0 tree/c/unreadable
if unprivileged true && ! unprivileged cat tree/c/unreadable >/dev/null 2>&1; then
    status=0
    got=$(unprivileged "$treewc" tree 2>errors) || status=$?
    { [ $status = 1 ] && grep -q tree/c/unreadable errors; } || fail "an unreadable file was not named"
    [ "$got" = "$counts $((files + 1))" ] || fail "it stopped at an unreadable file: $got"
fi
