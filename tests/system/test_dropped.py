"""The log and the closing summary name the headers that a request lost."""
import json
import re

import pytest

from product import REPOSITORY
from test_downloads import URL, origin, publish_npm_package, publish_wheel, succeed  # noqa: F401
from web import ask

RULE = "allow: [{host: ok.example.com, %s}]"
KEYED = "access: write, credential: {env: KEY, header: x-key}"
ENV = {"KEY": "sk-0123456789"}


def dropped(records):
    return [record.get("dropped") for record in records if "request" in record
            and record["event"] == "decision"]


@pytest.mark.parametrize("header", ["Authorization: Bearer VALUE", "Accept: text/markdown",
                                    "X-Api-Version: VALUE"])
def test_the_summary_gives_a_fix_that_works(anyone, secure_site, header):
    name, value = header.split(": ")
    curl, log = f"curl -fsS -H '{header}' {URL}/", anyone.base / "log"
    result = anyone.confined(curl, "--read", "ok.example.com", "--log", log)
    assert f"dropped:\n  ok.example.com:443: {name.lower()}\n" in result.stderr
    assert dropped(map(json.loads, log.read_text().splitlines())) == [[name.lower()]]
    assert value not in result.stderr + log.read_text() and not secure_site.saw(value)
    rule = re.search("{.*}", result.stderr)[0]
    result = anyone.confined(curl, "-p", anyone.write("p.yaml", f"allow: [{rule}]"))
    assert result.stderr == "" and secure_site.saw(value)


@pytest.mark.parametrize("rule, flags, words", [
    ("access: read", "-H 'Accept: text/plain, text/html;q=0.1'", "accept\n"),
    ("access: read", "-H 'Accept: application/json; version=2'", "accept\n"),
    ("access: read", "-r 0-1,5-6 -b a=1", "range\n"),
    ("access: read, protocol: git-fetch", "-u me:pw", 'access: write, ports: [443], methods'),
    ("access: read, credential: {env: KEY}", "-u me:pw", "a write rule with no `credential`"),
    (KEYED, "-u me:pw -b a=1", "authorization, cookie\n      to send it, take `credential` out"),
    (KEYED, '-H "x-key: $KEY" http://ok.example.com/', "x-key\n      the secret is sent only"),
    ("access: write, methods: [GET]", "-H 'X-HTTP-Method: PUT'", "take `methods` out"),
    ("access: write", "-H 'X-Forwarded-Host: a'", "only a tunnel passes it")], ids=range(9))
def test_each_kind_of_drop_is_named(user, site, secure_site, rule, flags, words):
    result = user.confined(f"curl -fsS {flags} {URL}/", "-p", user.write("p.yaml", RULE % rule),
                           env=ENV)
    assert result.returncode == 0 and words in result.stderr


def test_the_summary_comes_after_an_image_too(anyone, image, site):
    result = anyone.run("egress", "run", "--image", image("busybox"), "--read", "ok.example.com",
                        "--", "wget", "-qO-", "--header", "X-Key: 1", "http://ok.example.com/")
    assert succeed(result) == "hello\n" and "ok.example.com:80: x-key\n" in result.stderr


def test_a_stored_log_with_dropped_headers_is_read(user):
    sample = user.write("log", (REPOSITORY / "tests/samples/audit-1-dropped.jsonl").read_text())
    succeed(user.run("egress", "log", "--verify", sample))
    records = succeed(user.run("egress", "log", "--records", sample)).splitlines()
    assert dropped(map(json.loads, records)) == [["cache-control", "authorization"]]


def test_the_list_is_bounded_and_keeps_what_matters(up, secure_site):
    sandbox = up(RULE % "access: read")
    ask(sandbox.secure(), **{f"npm-{n}-{'x' * 200}": "1" for n in range(200)}, Authorization="a")
    (names,) = dropped(sandbox.records())
    assert "authorization" in names and names[-1] == "(more)" and len(json.dumps(names)) < 1000


def test_a_value_that_a_client_refuses_is_not_asked_for(up, secure_site):
    ask(up(RULE % "access: read").secure(), Accept_Encoding="gzip;q=0, br")
    assert secure_site.requests[0].headers["Accept-Encoding"] == "br"


def test_ordinary_clients_end_with_no_word(user, front, origin):  # noqa: F811
    publish_wheel(front)
    publish_npm_package(front)
    user.write("package.json", "{}")
    front.app.routes["/app/go"] = lambda h: h.reply(b"", 302, Location="/demo.tgz",
                                                    Set_Cookie="edge=1; Path=/")
    result = user.confined(f"""set -e; exec 2>&1; export LANG=de_DE.UTF-8
        /usr/bin/python3 -m pip --isolated install -t got -i {URL}/simple demo
        npm install --no-audit --registry {URL} @s/demo
        git clone {URL}/app/origin
        curl -fsL --compressed -c jar -o /dev/null {URL}/app/go
        curl -fs -o /dev/null -H "x-key: $KEY" https://other.example.com/demo.tgz""", "-p",
                           user.write("p.yaml", """allow:
        - {host: ok.example.com, access: read, protocol: git-fetch}
        - {host: other.example.com, %s}""" % KEYED), env=ENV)
    assert succeed(result) and result.stderr == ""
