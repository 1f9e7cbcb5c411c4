"""Each command under limits on its address space, from too little for it to enough."""
import json
from pathlib import Path

import pytest

from product import REPOSITORY

STEPS = 24
SAMPLES = REPOSITORY / "tests/samples"


def limited(user, size, *argv):
    return user.run("prlimit", f"--as={size}", "--core=0", *argv)


def least(works):
    """The lowest limit under which it works, to within a page."""
    low, high = 1 << 20, 1 << 30
    assert works(high)
    while high - low > 4096:
        middle = (low + high) // 2
        low, high = (low, middle) if works(middle) else (middle, high)
    return high


@pytest.mark.parametrize("command, failure", [
    ("egress run -p p.yaml -- true", 125), ("egress log log.jsonl", 2),
    ("egress log --verify log.jsonl", 2), ("egress check p.yaml", 2),
    ("egress explain -p p.yaml h1.test", 2), ("egress import hosts hosts.txt", 2),
    ("canary diff report.json report.json", 2)])
def test_it_ends_with_its_own_status_and_a_message(user, instrumented, command, failure):
    if instrumented:
        pytest.skip("instrumentation needs memory of its own")
    hosts = [f"h{number}.test" for number in range(2000)]
    user.write("hosts.txt", "\n".join(hosts))
    user.write("p.yaml", json.dumps({"allow": [
        *hosts, {"host": "*.example.com", "access": "read"}]}))
    user.write("log.jsonl", Path(SAMPLES, "audit-1-chained.jsonl").read_text())
    user.write("report.json", Path(SAMPLES, "report-1.json").read_text())
    argv = command.split()
    # Below this the loader fails, and nothing of ours runs.
    floor = least(lambda size: limited(user, size, argv[0], "--version").returncode == 0) + 8192
    enough = least(lambda size: limited(user, size, *argv).returncode == 0)
    results = [limited(user, floor + (enough - floor) * step // STEPS, *argv)
               for step in range(STEPS)]
    assert {(r.returncode, r.stderr) for r in results if r.returncode not in (0, failure)} == set()
    assert all(result.stderr for result in results if result.returncode)
    assert any("out of memory" in result.stderr for result in results)
