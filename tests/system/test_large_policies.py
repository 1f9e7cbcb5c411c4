"""Policies at the size limit. Work that grew faster than they do would pass the time-outs."""
import contextlib

import pytest

from product import echoes
from world import echo

MANY = 100000


def address(number):
    return f"11.{number >> 16}.{number >> 8 & 255}.{number & 255}"


def listed(key, entries):
    return f"{key}:\n" + "".join(f"- {entry}\n" for entry in entries)


def on_each_port(host, count):
    return (f"{host}:{port}" for port in range(100, 100 + count))


POLICIES = {
    "names": lambda: listed("allow", (f"a{n}.test" for n in range(MANY // 4)))
    + listed("deny", (f"d{n}.test" for n in range(MANY))),
    "addresses": lambda: listed("allow", on_each_port("11.0.0.0/8", 20000))
    + listed("deny", map(address, range(MANY))),
    "hosts": lambda: listed("allow", map(address, range(20000)))
    + listed("deny", map(address, range(20000, MANY))),
    "one host": lambda: listed("allow", (entry for n in range(3)
                                         for entry in on_each_port(f"h{n}.test", 65000))),
}


@pytest.mark.parametrize("shape, warnings", [
    ("names", MANY), ("addresses", 20000), ("hosts", 0), ("one host", 0)])
def test_check_takes_time_in_proportion(user, sanitized, shape, warnings):
    if sanitized:
        pytest.skip("the sanitizers would take most of the time")
    policy = user.write("p.yaml", POLICIES[shape]())
    result = user.run("prlimit", "--cpu=10", "egress", "check", policy)
    assert f"0 errors, {warnings} warnings" in result.stdout


def test_a_sandbox_takes_and_reloads_a_rule_for_each_port(up, serve):
    serve(echo, 7000)
    policy = listed("allow", [*on_each_port("ok.example.com", 65000),
                              *on_each_port("10.3.0.0/24", 20000)])
    sandbox = up(policy + listed("deny", map(address, range(20000))))
    connection = sandbox.connect(port=7000)
    sandbox.reload(policy)
    assert echoes(connection)
    with contextlib.suppress(ConnectionResetError):  # the reset may come before connect() returns
        assert not echoes(sandbox.connect(port=99))
