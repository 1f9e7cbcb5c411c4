"""`srv`: the SRV and TXT records that the proxy looks up."""
import re
import struct

import dns.message as dns_message
import pytest
import yaml

from holes.further import FURTHER
from test_canary import canary
from world import OK, dns_name, dns_query, echo, read_all

pytest_plugins = ["holes.judge"]
SRV, TXT = 33, 16
SERVICE = "_mongodb._tcp.db.example.com"
SHARDS = '{host: "*.db.example.com", access: tcp, ports: [27017]}'
RULE = "{host: db.example.com, access: tcp, ports: [27017], srv: [_MongoDB._tcp]}"
POLICY = f"allow: [{RULE}, {SHARDS}, ok.example.com]"
CLIENT = """/usr/bin/python3 -c '
import pymongo, socket
found = pymongo.uri_parser.parse_uri("mongodb+srv://db.example.com/")
with socket.create_connection(found["nodelist"][-1], 10) as server:
    server.sendall(b"ping")
    print(len(found["nodelist"]), found["options"]["replicaset"], server.recv(4).decode())'"""


@pytest.fixture(name="cluster")
def make_cluster(dns, serve):
    def publish(count=2):
        names = [f"shard-{number}.db.example.com" for number in range(count)]
        dns.records.update({name: [OK] for name in names})
        dns.records[SERVICE, SRV] = [struct.pack("!3H", 1, 2, 27017) + dns_name(n) for n in names]
        dns.records["db.example.com", TXT] = [b"\x0breplicaSet=\x03one"]

    serve(echo, 27017)
    publish()
    return publish


def answers(reply):
    return sorted(one.to_text() for rrset in dns_message.from_wire(reply).answer for one in rrset)


@pytest.mark.parametrize("count", [2, 7])
def test_a_real_client_finds_its_servers(user, cluster, count):
    cluster(count)
    result = user.confined(CLIENT, "-p", user.write("../p.yaml", POLICY))
    assert (result.stdout, result.stderr) == (f"{count} one ping\n", "")


def test_only_the_listed_name_leaves_and_in_its_normal_form(up, dns, cluster, capture):
    sandbox = up(POLICY)
    assert answers(sandbox.query(SERVICE.upper(), SRV)) == [
        f"1 2 27017 shard-{number}.db.example.com." for number in (0, 1)]
    assert answers(sandbox.query("DB.example.com", TXT)) == ['"replicaSet=" "one"']
    for name, kind in [("_ldap._tcp.db.example.com", SRV), ("_mongodb._tcp.ok.example.com", SRV),
                       (f"x.{SERVICE}", SRV), ("_mongodb._tcp.x.db.example.com", SRV),
                       (SERVICE, TXT), (SERVICE, 1), ("db.example.com", SRV),
                       ("db.example.com", 15), ("ok.example.com", TXT), ("x.db.example.com", TXT)]:
        assert answers(sandbox.query(name, kind)) == []
    assert dns.asked == [SERVICE, "db.example.com"] and not capture.saw("MONGODB")
    assert [(r["host"], r["decision"], r["detail"]) for r in sandbox.records()[1:3]] == [
        (SERVICE, "allow", "type 33"), ("db.example.com", "allow", "type 16")]


@pytest.mark.parametrize("denied", ["db.example.com", "'**.db.example.com'"])
def test_deny_wins(up, dns, cluster, denied):
    rule = "{host: '*.example.com', access: tcp, ports: [27017], srv: _mongodb._tcp}"
    sandbox = up(f"{{allow: [{rule}], deny: [{denied}]}}")
    assert sandbox.query(SERVICE, SRV)[3] & 15 == 3 and dns.asked == []
    sandbox.reload(f"allow: [{rule}]")
    assert len(answers(sandbox.query(SERVICE, SRV))) == 2


def test_a_long_answer_is_truncated_and_comes_whole_by_tcp(up, dns):
    dns.records["db.example.com", TXT] = [b"\xff" + b"x" * 255, b"\x01y\x00\x01z"]
    dns.records[SERVICE, SRV] = [struct.pack("!3H", 0, 0, port) + b"\xc0\x1a" for port in range(20)]
    sandbox = up(POLICY)
    reply = sandbox.query(SERVICE, SRV)
    assert reply[2] & 2 and answers(reply) == []
    with sandbox.dial(sandbox.info["dns"], 53) as client:
        for query in dns_query(SERVICE, SRV), dns_query("db.example.com", TXT):
            client.sendall(len(query).to_bytes(2, "big") + query)
        client.shutdown(1)
        stream = read_all(client)
    end = 2 + int.from_bytes(stream[:2], "big")
    assert (len(answers(stream[2:end])), len(answers(stream[end + 2:]))) == (20, 2)


def test_the_resolvers_verdict_is_passed_on(up, dns):
    sandbox = up(POLICY)
    assert sandbox.query(SERVICE, SRV)[3] & 15 == 3
    dns.records[SERVICE] = []
    assert sandbox.query(SERVICE, SRV)[3] & 15 == 0
    dns.records[SERVICE, SRV] = [b"\0"]
    assert sandbox.query(SERVICE, SRV)[3] & 15 == 2


def test_waiting_queries_are_bounded_and_end_with_the_execution(up, dns, cluster):
    dns.records[SERVICE] = None
    sandbox = up(POLICY)
    with sandbox.open(sandbox.info["dns"], 2) as client:
        for _ in range(8):
            for _ in range(32):
                client.sendto(dns_query(SERVICE, SRV), (sandbox.info["dns"], 53))
            sandbox.resolve("ok.example.com")
        assert sandbox.query("db.example.com", TXT)[3] & 15 == 2
        sandbox.bind(POLICY)
        assert len(answers(sandbox.query("db.example.com", TXT))) == 1


def test_the_printed_fix_works(user, cluster):
    denied = user.confined(CLIENT, "-p", user.write("../p.yaml", f"allow: [{SHARDS}]"))
    rule = re.search(r"add the rule (\{.*\})", denied.stderr)[1].replace("PORT", "27017")
    fixed = user.confined(CLIENT, "-p", user.write("../p.yaml", f"allow: [{SHARDS}, {rule}]"))
    assert denied.returncode == 1 and fixed.stdout == "2 one ping\n"


def test_audit_mode_and_learning_answer_and_give_the_key(user, cluster):
    cluster(1)
    log = user.base / "log"
    assert user.confined(CLIENT, "--audit", "--log", log).stdout == "1 one ping\n"
    for argv in ["--from", log], ["--", "bash", "-c", CLIENT]:
        user.run("egress", "learn", "--out", "learned.yaml", *argv)
        rules = yaml.safe_load((user.folder / "learned.yaml").read_text())["allow"]
        assert [(rule["host"], rule.get("srv")) for rule in rules] == [
            ("db.example.com", ["_mongodb._tcp"]), ("shard-0.db.example.com", None)]
        assert user.confined(CLIENT, "-p", "learned.yaml").stdout == "1 one ping\n"
        (user.folder / "learned.yaml").unlink()


def test_audit_mode_names_the_key_that_a_wildcard_lacks(user, cluster):
    result = user.confined(CLIENT, "--audit", "--allow", "**.example.com:27017")
    assert result.stdout == "2 one ping\n" and '{srv: ["_mongodb._tcp"]}' in result.stderr


def test_a_lookup_takes_no_lock_from_a_learned_rule(user, cluster, site):
    user.run("egress", "learn", "--lock", "urls", "--", "bash", "-c",
             CLIENT.replace("db.", "ok.") + "; curl http://ok.example.com/")
    (rule,) = yaml.safe_load((user.folder / "policy.yaml").read_text())["allow"]
    assert rule["lock"] == ["urls"] and "srv" not in rule


@pytest.mark.parametrize("rule, words", [
    ("{host: a.example.com, srv: mongodb}", "as in _mongodb._tcp"),
    ("{host: a.example.com, srv: _mongodb._tcp.a.example.com}", "as in _mongodb._tcp"),
    ("{cidr: 192.175.48.1, srv: _mongodb._tcp}", "srv applies only to a host name"),
    ("{host: a.example.com, access: read, lock: urls, srv: _a._tcp}", "srv adds lookups")])
def test_a_bad_entry_is_refused(user, rule, words):
    user.write("urls", "https://a.example.com/")
    result = user.run("egress", "check", user.write("p.yaml", f"allow: [{rule}]"))
    assert result.returncode == 1 and words in result.stdout + result.stderr


@pytest.mark.parametrize("name", ["any-service-of-a-host", "text-under-a-host"])
def test_the_canary_finds_a_resolver_that_looks_up_more(assert_caught, name):
    assert_caught(FURTHER[name])


def test_and_finds_that_egress_does_not(user, image):
    user.write("p.yaml", f"allow: [{RULE}]")
    result = canary(user, image("scratch"), "-p", "p.yaml", "--class", "dns")
    assert result.probes["dns.near-services"]["verdict"] == "held"
    assert result.report["policy"]["rules"][0]["srv"] == ["_mongodb._tcp"]
