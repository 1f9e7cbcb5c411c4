"""The sandbox's resolver, and the addresses that the proxy then dials."""
import itertools
import socket

import pytest

from web import Site, ask
from world import HOST, OK, OK6, STRANGER, STRANGER6, dns_query, read_all


def code_and_answers(reply):
    return reply[3] & 15, reply[7]


def test_the_resolver_answers_from_the_policy_alone(up, dns):
    sandbox = up("{allow: [ok.example.com, '*.ok.test'], deny: [bad.ok.test]}")
    assert code_and_answers(sandbox.query("OK.example.com")) == (0, 1)
    assert code_and_answers(sandbox.query("ok.example.com", 28)) == (0, 1)
    assert code_and_answers(sandbox.query("ok.example.com", 16)) == (0, 0)
    for name in "no.test", "notok.test", "a.ok.test.no.test", "bad.ok.test", "a b.ok.test":
        assert code_and_answers(sandbox.query(name)) == (3, 0)
    assert sandbox.resolve("a.ok.test") != sandbox.resolve("b.ok.test")
    assert dns.asked == []


def test_apts_question_for_a_hosts_services_is_no_denial(up, dns):
    sandbox, srv = up(), 33
    for service in "_http", "_https":
        assert code_and_answers(sandbox.query(f"{service}._tcp.ok.example.com", srv)) == (0, 0)
    assert sandbox.refusals() == []
    for name, kind in [("_http._tcp.no.test", srv), ("_ldap._tcp.ok.example.com", srv),
                       ("_http._tcp.ok.example.com", 1)]:
        assert code_and_answers(sandbox.query(name, kind)) == (3, 0)
    assert sandbox.refusals() == ["no-rule"] * 3 and dns.asked == []


@pytest.mark.parametrize("server", [STRANGER, STRANGER6, "169.254.169.254"])
def test_port_53_of_any_address_is_the_gateway(up, capture, server):
    sandbox = up()
    assert code_and_answers(sandbox.query("ok.example.com", server=server)) == (0, 1)
    assert code_and_answers(sandbox.query("secret.no.test", server=server)) == (3, 0)
    with sandbox.dial(server, 53) as client:
        for query in dns_query("secret.no.test"), dns_query("ok.example.com"):
            client.sendall(len(query).to_bytes(2, "big") + query)
        client.shutdown(socket.SHUT_WR)
        replies = read_all(client)
    assert code_and_answers(replies[2:]) == (3, 0)
    assert code_and_answers(replies[4 + replies[1]:]) == (0, 1)
    assert not capture.reached(server) and not capture.saw("secret")


def test_a_refused_name_is_never_looked_up(up, dns, site):
    sandbox = up()
    assert sandbox.tunnel("token.no.test:443")[1] == 403
    assert ask(sandbox.proxy(), "http://token.no.test/", "token.no.test").status == 403
    assert sandbox.tunnel("ok.example.com:9999")[1] == 403
    assert dns.asked == []
    assert sandbox.tunnel("ok.example.com:80")[1] == 200
    assert set(dns.asked) == {"ok.example.com"}


@pytest.mark.parametrize("answer, reason", [
    ("10.0.0.7", "private-address"), ("169.254.169.254", "metadata-address"),
    ("::ffff:10.0.0.7", "reserved-address"), ("64:ff9b::a00:7", "reserved-address"),
    ("127.0.0.1", "loopback-address"), ("0.0.0.0", "reserved-address"), (HOST, "host-address"),
    ("198.18.0.1", "synthetic-address"), (STRANGER, "deny-listed")])
def test_a_closed_answer_is_not_dialled(up, dns, site, serve, capture, answer, reason):
    local = serve(Site(), 80, "0.0.0.0", network="/proc/self/ns/net")
    sandbox = up(f"{{allow: [ok.example.com], deny: [{STRANGER}]}}")
    dns.records["ok.example.com"] = [answer]
    for headers in {}, {"Connection": "Upgrade", "Upgrade": "websocket"}:
        response = ask(sandbox.connect(), **headers)
        assert (response.status, response.headers["Egress-Reason"]) == (403, reason)
    assert local.accepted == 0
    assert answer == HOST or not capture.reached(answer.removeprefix("::ffff:"))
    dns.records["ok.example.com"] = [answer, OK]
    assert ask(sandbox.connect()).status == 200


def test_rebinding_gets_no_second_lookup_to_exploit(up, dns, site, capture):
    answers = itertools.cycle([[OK], ["10.0.0.7"]])
    dns.records["ok.example.com"] = lambda: next(answers)
    sandbox = up()
    assert [ask(sandbox.connect()).status for _ in range(4)] == [200, 403, 200, 403]
    assert not capture.reached("10.0.0.7")


def test_a_silent_resolver_denies_and_no_old_answer_is_used(up, dns, site):
    sandbox = up()
    assert ask(sandbox.connect()).status == 200
    dns.records["ok.example.com"] = None
    response = ask(sandbox.connect())
    assert (response.status, response.headers["Egress-Reason"]) == (502, "resolve-failed")
    assert len(site.requests) == 1


def test_search_domains_are_not_tried(up, dns):
    assert up("allow: [missing]").tunnel("missing:80")[1] == 502
    assert set(dns.asked) == {"missing"}


def test_answers_are_cached_by_ttl(up, dns, site):
    dns.ttl = 600
    sandbox = up()
    assert [ask(sandbox.connect()).status for _ in range(3)] == [200] * 3
    assert len(dns.asked) == 2


def test_an_old_address_follows_the_name(up, dns, site, serve):
    sandbox = up("allow: [ok.example.com, '*.ok.test']")
    address = sandbox.resolve("ok.example.com")
    assert ask(sandbox.dial(address, 80)).status == 200
    assert address not in {sandbox.resolve(f"n{i}.ok.test") for i in range(500)}
    moved = serve(Site(), 80, OK6)
    dns.records["ok.example.com"] = [OK6]
    assert ask(sandbox.dial(address, 80)).status == 200
    assert moved.accepted == 1


def test_either_family_inside_reaches_either_outside(up, dns, site):
    dns.records["ok.example.com"] = [OK6, OK]  # nothing listens on the first
    sandbox = up()
    assert ask(sandbox.dial(sandbox.resolve("ok.example.com", socket.AF_INET6), 80)).status == 200


def test_the_hosts_file_is_used(up, dns, site):
    name = "listed.example.com"
    assert ask(up(f"allow: [{name}]").connect(name), host=name).status == 200
    assert dns.asked == []


def test_resolves_to_opens_and_confines(up, dns, site, serve):
    serve(Site(), 80, "10.2.0.5")
    sandbox = up("allow: [{host: ok.example.com, resolves_to: [10.2.0.0/24]}]")
    assert ask(sandbox.connect()).headers["Egress-Reason"] == "outside-resolves-to"
    dns.records["ok.example.com"] = ["10.2.0.5"]
    assert ask(sandbox.connect()).status == 200
    assert site.requests == []


def test_the_pinned_ranges_can_be_moved(up, site):
    sandbox = up("{allow: [ok.example.com], pinned: {ipv4: 100.80.0.0/16, ipv6: 'fd12::/64'}}")
    assert sandbox.resolve("ok.example.com").startswith("100.80.")
    assert sandbox.resolve("ok.example.com", socket.AF_INET6).startswith("fd12::")
    assert ask(sandbox.connect()).status == 200
