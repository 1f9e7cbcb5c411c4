"""Many sandboxes at once, and many in a row with kills at random moments."""
import contextlib
import json
import os
import random
import signal
import time
from pathlib import Path

from product import Sandbox, processes
from web import ask
from world import sh, wait_for


def host():
    return [sh(*command.split()) for command in [
        "ip address", "ip -4 route show table all", "ip -6 route show table all", "ip rule",
        "nft list ruleset", "findmnt", "ss -ltn"]]


def watch_namespace(path, number):
    """Gives a namespace an id, which holds no reference, and is listed until it is freed."""
    os.symlink(path, "/run/netns/watched")
    sh("ip", "netns", "set", "watched", str(number))
    os.unlink("/run/netns/watched")
    assert f"nsid {number}" in sh("ip", "netns", "list-id")


def pss(pid):
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])


def test_200_at_once(user, site):
    before, running = host(), processes()
    sandboxes = []
    try:
        for number in range(200):
            sandboxes.append(Sandbox(user, f"box{number}", "allow: [ok.example.com]"))
        print("KiB of PSS each:", sum(map(pss, processes() - running)) // 200)
        connections = [sandbox.connect() for sandbox in sandboxes]
        assert {ask(connection).status for connection in connections} == {200}
        for connection in connections:
            connection.close()
        assert len(json.loads(user.run("egress", "ls", "--json").stdout)) == 200
        began = time.monotonic()
        metrics = user.run("egress", "metrics").stdout
        print("Seconds to scrape:", round(time.monotonic() - began, 3))
        assert metrics.count('decision="allow",reason="allowed"} 3') == 200
        assert host() == before
    finally:
        for sandbox in sandboxes:
            sandbox.down()
    assert processes() <= running and not os.listdir(user.base / "state")


def test_1000_rounds_with_random_kills(make_user, sanitized):
    rounds, window = (100, 0.06) if sanitized else (1000, 0.02)
    users = [make_user("root"), make_user("tester")]
    for user in users:
        # The leak check at exit is a process of its own, and killing that hangs its parent.
        user.environment["ASAN_OPTIONS"] += ":detect_leaks=0"
    seed = int.from_bytes(os.urandom(4), "big")
    print("seed", seed)
    chance = random.Random(seed)
    sh("ip", "netns", "add", "runner")
    before, running, known = host(), processes(), sh("ip", "netns", "list-id")
    kills = 0

    def interrupted(user, *argv):
        """Runs a command, and more often than not kills it, or a process that it led to."""
        nonlocal kills
        with user.start("egress", *argv) as command, contextlib.ExitStack() as stack:
            stack.callback(command.kill)
            if chance.random() < 0.6:
                time.sleep(chance.uniform(0, window))
                victims = sorted(processes() - running)
                with contextlib.suppress(ProcessLookupError, IndexError):
                    os.kill(chance.choice(victims), signal.SIGKILL)
                    kills += 1
                command.communicate(timeout=60)
                return None
            return command.communicate(timeout=60)

    for number in range(rounds):
        user = users[number % 2]
        flags = ["--netns", "/run/netns/runner"] if number % 10 == 0 else []
        printed = interrupted(user, "up", "box", "--allow", "ok.example.com", "--publish", "7000",
                              "--log", "log", *flags)
        assert not printed or printed[0], printed[1]
        if printed and not flags and number % 5 == 1:
            watch_namespace(json.loads(printed[0])["netns"], 1000 + number)
            watch_namespace(f"/proc/{json.loads(printed[0])['keeper']}/ns/net", 3000 + number)
        if chance.random() < 0.3:
            interrupted(user, chance.choice(["reload", "bind"]), "box", "--allow", "10.3.0.0/24")
        if not interrupted(user, "down", "box"):
            assert user.run("egress", "down", "box").returncode == 0
        assert not os.listdir(user.base / "state")
        wait_for(lambda: processes() <= running, "every process to end")
        if flags:
            assert sh("ip", "netns", "exec", "runner", "nft", "list", "ruleset") == ""
            assert len(json.loads(sh("ip", "-n", "runner", "-json", "link"))) == 1
    print(kills, "kills")
    assert kills > rounds // 4 and host() == before
    wait_for(lambda: sh("ip", "netns", "list-id") == known, "the namespaces to be freed")
    sh("ip", "netns", "delete", "runner")
