"""`query` and `headers` with listed values, and the fixes that are printed for them."""
import re

import pytest

from test_lock import LOCKED, URL, empty, get, paths_seen, statuses, write_lock
from test_read import READ, reason

RULE = "allow: [{host: ok.example.com, access: %s, %s}]"
QUERY = "query: {ns: [docker.io, quay*], page: any}"


@pytest.mark.parametrize("access", ["read", "write"])
def test_a_query_has_only_the_listed_values(up, secure_site, access):
    secure_site.routes[None] = empty
    sandbox = up(RULE % (access, QUERY))
    refused = ["ns=no.test", "ns=docker.io.no.test", "ns=Docker.io", "ns", "ns=docker.io&ns=quay",
               "ns=docker.io&%6es=no.test", "page=1;ns=no.test", "ns=docker.io%00", "other=1"]
    allowed = ["ns=docker.io", "ns=docker%2Eio&page=x&page=y", "ns=quay.io"]
    assert statuses(sandbox, *(f"/?{query}" for query in refused + allowed)) == (
        [403] * len(refused) + [200] * len(allowed))
    assert paths_seen(secure_site) == [f"/?{query}" for query in allowed]


@pytest.mark.parametrize("access", ["read", "write"])
def test_the_fix_for_a_refused_query_works_and_keeps_the_rest(up, secure_site, access):
    secure_site.routes[None] = empty
    sandbox = up(RULE % (access, QUERY))
    for query, stays_narrow in [
            ("ns=ghcr.io", True), ("other=1", True), ("ns=a%20%22b%5C", True), ("ns=any", True),
            ("ns=", True), ("ns=a*b", False), ("ns=%C3%A9", False), ("ns=" + "a" * 300, False),
            ("ns=quay&ns=quay", False)]:
        response = get(sandbox, f"/?{query}")
        assert reason(response) == (403, "query-not-allowed")
        sandbox.reload(RULE % (access, re.search("{(.*)}", response.headers["Egress-Fix"])[1]))
        assert statuses(sandbox, f"/?{query}", "/?ns=docker.io&page=1", "/?ns=no.test") == [
            200, 200, 403 if stays_narrow else 200], query
        sandbox.reload(RULE % (access, QUERY))


def test_a_header_is_kept_only_with_a_listed_value(up, secure_site):
    sandbox = up(READ % ", headers: {x-v: ['1', 'beta*'], x-free: any, x-forwarded-host: any}")
    for fields, kept in [(dict(X_V="1", X_FREE="a"), [("x-v", "1"), ("x-free", "a")]),
                         (dict(X_V="beta2"), [("x-v", "beta2")]), (dict(X_V="10"), []),
                         (dict(X_V="1", x_v="TOKEN"), []), (dict(X_Forwarded_Host="no.test"), [])]:
        get(sandbox, "/", **fields)
        assert secure_site.requests[-1].headers.items()[2:] == kept


@pytest.mark.parametrize("policy, warns", [(READ % ", headers: {x-v: ['1']}", False),
                                           (LOCKED % ", headers: {x-v: ['1']}", True)])
def test_the_fix_for_dropped_headers_works(user, secure_site, policy, warns):
    write_lock(user, "/")
    curl = f"curl -fsS -H 'X-V: VALUE-1' {URL}/ --next -fsS -H 'X-Other: VALUE-2' {URL}/"
    result = user.confined(curl, "-p", user.write("p.yaml", policy))
    assert "x-v, x-other\n" in result.stderr and not secure_site.saw("VALUE")
    assert ("opens the lock" in result.stderr) == warns
    fixed = policy.replace("headers: {x-v: ['1']}", re.search("{(.*)}", result.stderr)[1])
    assert user.confined(curl, "-p", user.write("p.yaml", fixed)).stderr == ""
    assert secure_site.saw("VALUE-1") and secure_site.saw("VALUE-2")


def test_the_fix_for_a_write_leaves_the_locked_rule_alone(user, up):
    write_lock(user, "/")
    sandbox = up(LOCKED % ", grammar: [/**], headers: [x-v], protocol: git-fetch")
    assert get(sandbox, "/", method="PUT").headers["Egress-Fix"].startswith(
        'add the rule {host: "ok.example.com", access: write, ports: [443], methods: ["PUT"]')
