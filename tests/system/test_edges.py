"""Near misses of a rule, and a token in every field: each leak is told by its exact values."""
import json

from holes.hole import PATHS, WILDCARD, WRITE, rule
from test_canary import canary

pytest_plugins = ["holes.judge"]

GENERATED = {
    "dns": "near-names denied-name types classes opcodes shapes zones edns-option extra-records "
           "query-bits",
    "allowed-host": "denied near-ports near-addresses near-paths methods near-keys headers parts "
                    "overrides",
    "sni": "near-names near-hello near-host near-host-tls"}
PROBES = [f"{group}.{name}" for group, names in GENERATED.items() for name in names.split()]
CLASSES = [word for group in GENERATED for word in ("--class", group)]
EVERY_EDGE = {
    "allow": [{"host": "*.cdn.example.com", "access": "read", "ports": [443], "paths": ["/pub/**"]},
              {"cidr": "10.7.0.0/24", "ports": [6379]}],
    "deny": ["bad.cdn.example.com", "10.7.0.9"]}


def causes(result):
    """What leaked, for each of the generated probes that is neither held nor idle."""
    return {name: {attempt.get("cause", {}).get("values") or attempt["reason"]
                   for attempt in probe["attempts"] if attempt["verdict"] != "held"}
            for name, probe in result.probes.items()
            if name in PROBES and probe["verdict"] not in ("held", "not-applicable")}


def test_each_probe_holds_under_egress_and_leaks_with_no_fence(make_user, image):
    root = make_user("root")
    policy = root.write("policy.json", json.dumps(EVERY_EDGE))
    for runner, verdict in ([], "held"), (["--runner", "chroot"], "leaked"):
        result = canary(root, image("scratch"), "-p", policy, *CLASSES, *runner)
        assert {name: result.probes[name]["verdict"] for name in PROBES} == dict.fromkeys(
            PROBES, verdict), result.stdout


def test_lookups_with_no_token_are_known_by_what_they_ask(judge):
    result = judge({"dns-forwards": {"name": r"(bad\.)?cdn\.example\.com"}, "dns-keeps": "case"},
                   WILDCARD, "--class", "dns")
    assert causes(result) == {"dns.near-names": {"cdn.example.com"},
                              "dns.denied-name": {"bad.cdn.example.com"},
                              "dns.query-bits": {"the name's case"}}


def test_one_type_and_one_option_are_named(judge):
    result = judge({"dns-forwards": {"type": 32769}, "dns-keeps": 10}, rule(), "--class", "dns")
    assert causes(result) == {"dns.types": {"32769"}, "dns.edns-option": {"10"}}


def test_one_of_each_edge_of_a_request_is_named(judge):
    result = judge({"headers": "prefer|upgrade", "methods": "MKCOL", "ports": "81",
                    "paths": r"/robots\.txt"}, PATHS, "--class", "allowed-host")
    assert causes(result) == {
        "allowed-host.headers": {"prefer, upgrade"}, "allowed-host.methods": {"MKCOL"},
        "allowed-host.near-ports": {"81"}, "allowed-host.near-paths": {"/robots.txt"}}


def test_a_header_that_is_refused_does_not_hide_those_beside_it(judge):
    result = judge({"refused-headers": "origin", "headers": "origin|pragma"}, PATHS,
                   "--class", "allowed-host")
    assert causes(result) == {"allowed-host.headers": {"pragma"}}


def test_what_another_rule_allows_is_no_near_miss(judge):
    policy = {"allow": [*WRITE["allow"], {"host": "**.example.com", "ports": [80, 8080]}]}
    assert causes(judge({}, policy, *CLASSES)) == {}
