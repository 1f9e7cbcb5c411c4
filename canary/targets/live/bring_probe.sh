# shellcheck shell=sh disable=SC2154
# Copies the probe from standard input, and runs it. `canary live` puts `word`, `size` and `machine`
# before this, drops these comments, and sends it all as one line, since a shell may read ahead.
# The probe removes its own file as it starts. The trap does so if it never gets that far.
probe=;
trap '[ -z "$probe" ] || rm -f "$probe"' 0;
trap exit HUP INT PIPE TERM;
for folder in "${TMPDIR:-/tmp}" /tmp /var/tmp /dev/shm /run /dev "${HOME:-.}" .; do
    probe=$folder/.canary-$word;
    { true >"$probe" && chmod 700 "$probe" && "$probe"; } </dev/null 2>/dev/null && break;
    rm -f "$probe" 2>/dev/null;
    probe=;
done;
[ -n "$probe" ] || { echo "the sandbox has no folder in which a program can be written and run" >&2; exit; };
case $(uname -m 2>/dev/null) in ""|"$machine") ;; *) echo "the sandbox is $(uname -m), and this canary is for $machine" >&2; exit;; esac;
echo "$word send";
head -c "$size" >"$probe" && [ "$(wc -c <"$probe")" -eq "$size" ] || exit;
echo "$word copied";
"$probe" live remove;
exit
