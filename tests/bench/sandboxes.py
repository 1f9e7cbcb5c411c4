"""What a sandbox costs. Each function gives rows: a title, our samples, and those of a peer."""
import concurrent.futures
import json
import os
import statistics
import time
from pathlib import Path

from bed import NAMES, WORK, tool
from product import REPOSITORY
from traffic import kibibytes
from world import sh

LOG = ["--log", WORK / "sandboxes.jsonl"]
READ = ["--read", NAMES[0], *LOG]

BY_HAND = """ip netns add hand; ip link add hand type veth peer name eth0 netns hand
    ip address add 10.78.0.1/30 dev hand; ip link set hand up
    printf '%s\\n' 'link set lo up' 'address add 10.78.0.2/30 dev eth0' 'link set eth0 up' \\
        'route add default via 10.78.0.1' | ip -n hand -batch -
    ip netns exec hand nft 'add table inet t
        add chain inet t o { type filter hook output priority 0; policy drop; }
        add rule inet t o ip daddr 10.78.0.1 accept'"""
BARE = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "true"]


def timed(*argv):
    """Milliseconds. posix_spawn keeps this process's own size out of it."""
    silence = [(os.POSIX_SPAWN_OPEN, 1, "/dev/null", os.O_WRONLY, 0)]
    start = time.perf_counter()
    pid = os.posix_spawnp(argv[0], list(map(str, argv)), os.environ, file_actions=silence)
    assert os.waitpid(pid, 0)[1] == 0, argv
    return (time.perf_counter() - start) * 1e3


def up(rounds):
    ours, theirs = [], []
    for _ in range(10 * rounds):
        ours.append(timed("egress", "up", "box", *READ))
        sh("egress", "down", "box")
        time.sleep(0.05)  # the kernel takes a namespace apart afterwards, and holds a lock for it
        theirs.append(timed("sh", "-ec", BY_HAND))
        sh("sh", "-ec", "ip link delete hand; ip netns delete hand")
        time.sleep(0.05)
    return [("`egress up` with an inspected rule, ms", ours, "`ip` and `nft`", theirs)]


def run(rounds):
    os.chdir(WORK / "squid")
    commands = [["egress", "run", *flags, "--", "true"] for flags in (LOG, READ)] + [BARE]
    plain, inspected, bare = times = [], [], []
    for _ in range(10 * rounds):
        for samples, argv in zip(times, commands):
            samples.append(timed(*argv))
            time.sleep(0.05)
    return [("`egress run -- true`, ms", plain, "bubblewrap", bare),
            ("The same with an inspected rule, ms", inspected, "bubblewrap", bare)]


def bind(rounds):
    sh("egress", "up", "warm", "--trust", *LOG)
    ours, theirs = [], []
    for _ in range(rounds):
        pairs = [(timed("egress", "bind", "warm", *READ, "--tenant", "t"),
                  timed("egress", "--version")) for _ in range(100)]
        for samples, times in zip((ours, theirs), zip(*pairs)):
            samples.append(statistics.quantiles(times, n=20)[-1])
    sh("egress", "down", "warm")
    return [("`egress bind`, p95, ms", ours, "`egress --version`", theirs)]


def many(rounds):
    rows = []
    for kind, flags in ("a tunnel", ["--allow", NAMES[0], *LOG]), ("an inspected rule", READ):
        all_up = [json.loads(sh("egress", "up", f"s{number}", *flags)) for number in range(200)]
        total = sum(kibibytes(info[key], "Pss") for info in all_up for key in ("pid", "keeper"))
        rows.append((f"PSS of an idle sandbox with {kind}, of 200, MiB",
                     [total / 200 / 1024], "", []))
        for info in all_up:
            sh("egress", "down", info["name"])
    return rows


def kernel_mebibytes():
    return int(Path("/proc/meminfo").read_text().split("SUnreclaim:")[1].split()[0]) / 1024


def churn(rounds):
    def cycle(number):
        time.sleep(max(0, start + number / 40 - time.perf_counter()))
        timed("egress", "up", f"c{number}", *READ)
        timed("egress", "down", f"c{number}")
        return (time.perf_counter() - start - number / 40) * 1e3, kernel_mebibytes()

    start = time.perf_counter()
    with concurrent.futures.ThreadPoolExecutor(16) as pool:
        latencies, memory = zip(*pool.map(cycle, range(40 * 60)))
    return [(f"40 sandboxes a second for a minute: {title}, in the last 10 s", samples[-400:],
             "from 10 to 20 s", samples[400:800])
            for title, samples in [("ms from due to gone", latencies), ("kernel MiB", memory)]]


def decision(rounds):
    pairs = [[float(sh(tool("decide"), rules)) * 1e9 for rules in ("10000", "10")]
             for _ in range(rounds)]
    return [("A decision at 10,000 rules, ns", [p[0] for p in pairs], "10 rules",
             [p[1] for p in pairs])]


def canary(rounds):
    """A run takes long, so there are at most three rounds."""
    sh(REPOSITORY / "images/recipes/build", "debian", WORK / "image")
    fence = REPOSITORY / "tests/system/fences/fence.py"
    lock = WORK / "urls.txt"
    lock.write_text("".join(f"https://{name}/file\n" for name in NAMES[:40]))

    def seconds(rules, *flags, count=min(rounds, 3)):
        return [timed("sh", "-c", 'FENCE=\'{"silent": true}\' "$@" 2>/dev/null', "sh", "canary",
                      "run", f"oci:{WORK}/image:latest", "--out", WORK / "report", "--lock", lock,
                      *flags, *[f"--read={name}" for name in NAMES[:rules]]) / 1e3
                for _ in range(count)]

    seconds(1, "--quick", count=1)
    ten = seconds(10)
    return [("`canary run`, ten rules, s", ten, "", []),
            ("The same with `--quick`, s", seconds(10, "--quick"), "", []),
            ("Ten rules, a silent fence, s", seconds(10, "--runner", fence), "", []),
            ("The same with `--quick`, s", seconds(10, "--runner", fence, "--quick"), "", []),
            ("Forty rules, s", seconds(40, count=1), "ten rules", ten)]
