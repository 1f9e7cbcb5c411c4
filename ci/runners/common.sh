# shellcheck shell=sh
# What the example runners share.
[ -n "${CANARY_IMAGE:-}" ] || { echo "Run this with: canary run IMAGE --runner $0" >&2 && exit 2; }

# need PROGRAM...
need() {
    for program; do
        command -v "$program" >/dev/null || { echo "$0 needs $program on PATH." >&2 && exit 2; }
    done
}

# once FOLDER COMMAND...: the range's first call makes the folder and runs the command. A call that
# comes meanwhile waits for it.
once() {
    folder=$1
    shift
    {
        flock 9
        if [ ! -e "$folder/ready" ]; then
            mkdir "$folder"
            "$@" 9>&-
            : >"$folder/ready"
        fi
    } 9>"$folder.lock"
}

# await LOG COMMAND...: until the command succeeds, while the last daemon lives, for up to a minute.
await() {
    log=$1
    shift
    for _ in $(seq 600); do
        "$@" >/dev/null 2>&1 && return
        kill -0 $! 2>/dev/null || break
        sleep 0.1
    done
    echo "$(basename "$log" .log) did not start: $(tail -n 3 "$log")" >&2
    exit 1
}

# Prints each IPv4 address that an allowed name has now, with each port of its rule.
allowed_addresses() {
    jq -r '.allow[]? | select(.host) | "\(.host) \(.ports[])"' "$CANARY_POLICY" | while read -r host port; do
        getent ahostsv4 "$host" | awk -v port="$port" '$2 == "STREAM" { print $1, port }'
    done
}
