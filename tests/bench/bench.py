"""Prints the figures that docs/performance.md rounds."""
import argparse
import collections
import contextlib
import os
import statistics
import sys
import time
from pathlib import Path

import bed
import distance
import jobs
import locks
import sandboxes
import traffic

TRAFFIC = [traffic.idle, traffic.connections, traffic.bulk, traffic.download, traffic.latency,
           traffic.requests, traffic.bodies]
SANDBOXES = [sandboxes.up, sandboxes.run, sandboxes.bind, sandboxes.many, sandboxes.churn,
             sandboxes.decision, sandboxes.canary, locks.lock_load, locks.lock_canary]
CONTENDERS = [bed.Egress, bed.Haproxy, bed.Nginx, bed.Squid, bed.Relay, bed.Direct]
PEERS = ["HAProxy", "nginx", "Squid"]


def spell(samples):
    """The median, and half of the distance between the quartiles."""
    if not samples:
        return ""
    middle = statistics.median(samples)
    text = f"{middle:.0f}" if middle >= 100 else f"{middle:.3g}"
    if len(samples) < 3 or not middle:
        return text
    low, _, high = statistics.quantiles(samples, method="inclusive")
    return f"{text} ±{(high - low) / 2 / middle:.0%}"


def ratio(ours, theirs):
    return f"{statistics.median(ours) / theirs:.1f}" if theirs else ""


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def measure_traffic(test_bed, parts, rounds, names):
    contenders = [kind(test_bed) for kind in CONTENDERS if kind.name in names]
    print_row("work", *(contender.name for contender in contenders), "egress ÷ best peer")
    print_row(*["---"] * (len(contenders) + 2))
    for part in parts:
        figures = collections.defaultdict(lambda: collections.defaultdict(list))
        # The round before the first warms up. Each round starts with another contender.
        for number in [0] if part is traffic.idle else range(-1, rounds):
            turn = number % len(contenders)
            for contender in contenders[turn:] + contenders[:turn]:
                with contender.turn():
                    for title, figure in part(test_bed, contender).items():
                        counts = number >= 0 and figure is not None
                        figures[title][contender.name] += [figure] * counts
        for title, samples in figures.items():
            medians = [statistics.median(samples[name]) for name in PEERS if samples[name]]
            best = (max if title.startswith("Throughput") else min)(medians, default=0)
            print_row(title, *(spell(samples[contender.name]) for contender in contenders),
                      ratio(samples["egress"], best))
    print()


def measure_jobs(test_bed, parts, rounds, beside):
    names = ["egress", *(name for name in distance.PEERS if name in beside), "direct"]
    print_row("job, ms", "round trip, ms", *names, "egress ÷ direct")
    print_row(*["---"] * (len(names) + 3))
    for title, round_trip, samples in distance.Distance(test_bed).measure(parts, names, rounds):
        ours, direct = (statistics.median(samples[name]) for name in ("egress", "direct"))
        print_row(title, str(round_trip), *map(spell, samples.values()), f"{ours / direct:.2f}")
    print()


def measure_sandboxes(parts, rounds):
    print_row("work", "egress", "beside", "its figure", "ratio")
    print_row(*["---"] * 5)
    for part in parts:
        time.sleep(2)  # the kernel is still taking the last part's namespaces apart
        for title, ours, peer, theirs in part(rounds):
            print_row(title, spell(ours), peer, spell(theirs),
                      ratio(ours, theirs and statistics.median(theirs)))
    print()


def main():
    parts = [part.__name__ for part in TRAFFIC + SANDBOXES + jobs.ALL]
    parser = argparse.ArgumentParser("tests/bench/run")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--beside", default=",".join(kind.name for kind in CONTENDERS[1:]))
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}. Choose from {', '.join(parts)}")
    chosen = [[part for part in kind if part.__name__ in (options.parts or parts)]
              for kind in (TRAFFIC, SANDBOXES, jobs.ALL)]
    with contextlib.ExitStack() as stack:
        test_bed = bed.Bed(stack)
        if chosen[0]:
            names = ["egress", *options.beside.split(",")]
            measure_traffic(test_bed, chosen[0], options.rounds, names)
        if chosen[2]:
            measure_jobs(test_bed, chosen[2], options.rounds, options.beside.split(","))
        if chosen[1]:
            measure_sandboxes(chosen[1], options.rounds)
    model = Path("/proc/cpuinfo").read_text().partition("model name")[2].split("\n")[0]
    model = model.strip("\t :")
    control = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
    print(f"{os.cpu_count()} cores of {model}, Linux {os.uname().release}, {control}, "
          f"{options.rounds} rounds.")


sys.exit(main())
