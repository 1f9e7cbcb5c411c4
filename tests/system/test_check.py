"""egress check, and the schema that gives editors a part of it."""
import json
import re
import socket

import jsonschema
import pytest
import yaml

import world
from product import REPOSITORY, echoes
from world import sh

SAMPLES = REPOSITORY / "tests/samples"
SCHEMA = json.loads((REPOSITORY / "docs/policy.schema.json").read_text())
ACCEPT = "accept: {owner: ops, until: 9999-12-31, reason: ours}"
UNTESTED = "{probe: sidecar.vsock, owner: ops, until: 9999-12-31, reason: no device}"


def check(user, text, *flags):
    user.write("p.yaml", text)
    return user.run("egress", "check", "p.yaml", *flags)


def places(result):
    return re.findall(r"^p\.yaml:(\d+:\d+): (\w+): ", result.stderr, re.M)


def digest(result):
    assert result.returncode == 0, result.stderr
    return re.search(r"^sha256:\w+$", result.stdout, re.M)[0]


def test_every_fault_of_a_file_is_reported_in_order(user):
    result = check(user, """\
allow:
  - {hots: a.test, acess: read}
  - {host: b.test, access: reed, ports: [0, 70000]}
  - "*.co.uk"
  - ok.test
  - OK.test:443
  - dns.google
deny: [a b, "x.test:80"]
deny: []
inbound: [{port: 80}]
""")
    assert result.returncode == 1
    assert places(result) == [
        (place, "warning" if place == "7:5" else "error") for place in
        "2:6 2:20 3:28 3:42 3:45 4:5 6:5 7:5 8:8 8:13 9:1 10:11".split()]
    assert 'Did you mean "host"?' in result.stderr and 'Did you mean "access"?' in result.stderr
    assert result.stdout == "p.yaml: 11 errors, 1 warning\n"


# A policy, its one finding, and the policy after the fix that the message gives.
LINTS = [
    ("allow: ['*.com']", "1:9 error public suffix", "allow: ['*.example.com']"),
    ("allow: ['**.github.io']", "1:9 error public suffix", "allow: [a.github.io, '*.corp']"),
    ("allow: [metadata.google.internal]", "1:9 error metadata", "allow: [db.google.internal]"),
    ("allow: ['*.google.internal']", "1:9 error metadata",
     "{allow: ['*.google.internal'], deny: [metadata.google.internal]}"),
    ("allow: [{host: a.test, resolves_to: 100.64.0.0/10}]", "1:9 error 100.100.100.200",
     "{allow: [{host: a.test, resolves_to: 100.64.0.0/10}], deny: [100.100.100.200]}"),
    ("allow: ['*.a.test']\ndeny: [x.a.test, X.a.test.]", "2:18 error already",
     "allow: ['*.a.test']\ndeny: [x.a.test, y.a.test]"),
    ("allow: [preset: pypi, preset: pypi]", "1:23 error already",
     "allow: [preset: pypi, preset: github]"),
    ("allow: [{host: a.test, access: write, methods: [get, GET]}]", "1:54 error already",
     "allow: [{host: a.test, access: write, paths: [/a, /A]}]"),
    ("allow: [github.com]", "1:9 warning publish", "allow: [{host: github.com, access: read}]"),
    ("allow: ['*.github.com']", "1:9 warning api.github.com",
     "allow: [{host: '*.github.com', %s}]" % ACCEPT),
    ("allow: [{host: api.openai.com, access: write}]", "1:9 warning publish",
     "allow: [{host: api.openai.com, access: write, credential: {env: KEY}}]"),
    ("allow: [{host: s3.eu-west-1.amazonaws.com, access: read}]", "1:9 warning receive",
     "allow: [{host: s3.eu-west-1.amazonaws.com, access: read, paths: [/ours/**]}]"),
    ("allow: ['*.quad9.net']", "1:9 warning DNS over HTTPS", "allow: [www.quad9.net]"),
    ("allow: ['8.8.8.8:443']", "1:9 warning DNS over HTTPS", "allow: ['192.175.48.10:443']"),
    ("allow: [10.2.0.0/24]", "1:9 warning a name is tighter",
     "allow: [{host: db.test, resolves_to: 10.2.0.0/24}]"),
    ("allow: [{host_port: 1, %s}]" % ACCEPT.replace("9999", "2001"), "1:9 warning expired",
     "allow: [{host_port: 1, %s}]" % ACCEPT),
    ("accept: [%s]" % UNTESTED.replace("9999", "2001"), "1:10 warning expired",
     "accept: [%s]" % UNTESTED),
    ("accept:\n- %s\n- %s" % (UNTESTED, UNTESTED.replace("vsock", "VSOCK")), "3:3 error already",
     "accept:\n- %s\n- %s" % (UNTESTED, UNTESTED.replace("vsock", "mark"))),
    ("allow:\n- host: a.test\n" + ACCEPT, "3:9 error Indent it",
     "allow:\n- host: a.test\n  " + ACCEPT),
    ("allow: ['*.a.test']\ndeny: ['**.a.test']", "1:9 warning unused",
     "allow: ['**.a.test']\ndeny: ['*.a.test']"),
    ("allow: [{cidr: 10.2.0.0/31, %s}, 10.2.0.0]\ndeny: [10.2.0.1]" % ACCEPT, "1:9 warning unused",
     "allow: [{cidr: 10.2.0.0/31, %s}, '10.2.0.0:80']\ndeny: [10.2.0.1]" % ACCEPT),
    ("allow: [{host: a.test, resolves_to: 10.2.0.0/24}]\ndeny: [10.0.0.0/8]", "1:9 warning unused",
     "allow: [{host: a.test, resolves_to: 10.2.0.0/24}]\ndeny: [10.2.0.0/25]"),
    ("allow: ['*.a.test']\ndeny: [x.b.test]", "2:8 warning spelling",
     "allow: ['*.a.test']\ndeny: [x.a.test]"),
    ("deny: [10.0.0.0/8, 10.0.0.1]", "1:20 warning already covers", "deny: [10.0.0.0/8]"),
    ("allow: [preset: alpine, dl-cdn.alpinelinux.org]", "1:9 warning preset alpine is unused",
     "allow: [preset: pypi]\ndeny: [pypi.org]"),
    ("inbound: [{port: 80, from: 10.0.0.1}]\ndeny: [10.0.0.0/8]", "1:11 warning unused",
     "inbound: [{port: 80, from: 10.0.0.0/8}]\ndeny: [10.0.0.1]"),
    ("allow: ['localhost:6379']", "1:9 warning host_port", "allow: [host_port: 6379]"),
]


@pytest.mark.parametrize("text, finding, fixed", LINTS)
def test_a_lint_fires_and_its_fix_silences_it(user, text, finding, fixed):
    place, severity, words = finding.split(" ", 2)
    result = check(user, text)
    assert [found for found in places(result) if found[1] == severity] == [(place, severity)]
    assert words in result.stderr and result.returncode == (severity == "error")
    result = check(user, fixed)
    assert (result.returncode, result.stderr) == (0, "")


def test_an_error_of_the_lint_does_not_stop_enforcement(user, up):
    assert check(user, "allow: ['*.com']").returncode == 1
    assert up("allow: ['*.com']").resolve("example.com")


def test_a_released_policy_keeps_its_hash(user):
    assert digest(check(user, (SAMPLES / "policy-1.yaml").read_text(), "--show")) == (
        "sha256:4b9ecaf0411ca5420642c287e64ddc77407dd28f3dbf5f00ec0d6dde63b4bc5b")


def test_an_accepted_probe_counts_in_the_hash_and_changes_no_rule(user, up):
    texts = ["allow: [ok.example.com]\naccept: [%s]" % entry
             for entry in ("", UNTESTED, UNTESTED.replace("ops", "dev"))]
    shown = [check(user, text, "--show") for text in texts]
    assert digest(shown[0]) == digest(check(user, "allow: [ok.example.com]", "--show"))
    assert len({digest(result) for result in shown}) == 3
    assert len({result.stdout.split(digest(result))[1] for result in shown}) == 1
    assert up(texts[1]).records()[0]["policy"] == digest(shown[1])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_policy_means_the_same_however_it_is_saved(user, encoding):
    text = "allow:\n- {host: bücher.test, accept: {owner: 🦊, until: 9999-01-01, reason: r}}\n"
    saved = text.replace("\n", "\r\n").encode(encoding)
    assert digest(check(user, saved, "--show")) == digest(check(user, text, "--show"))
    assert places(check(user, (text + "- a b\n").encode(encoding))) == [("3:3", "error")]


def test_a_file_that_is_cut_short_or_past_the_limits_is_refused(user):
    assert "neither UTF-8 nor" in check(user, "deny: [a.test]".encode("utf-16")[:-1]).stderr
    assert check(user, "#" * (4 << 20)).returncode == 0
    result = check(user, "#" * (4 << 20) + "\n")
    assert result.returncode == 2 and "4 MiB at most" in result.stderr
    result = check(user, "[" * (4 << 20))
    assert result.returncode == 1 and "1:9: error: nested more than 8" in result.stderr


def test_text_from_the_file_cannot_drive_the_terminal(user):
    result = check(user, '"\\e[2J\\nx": 1')
    assert r"\x1b[2J\x0ax" in result.stderr and "\x1b" not in result.stderr


def test_show_prints_the_hash_and_the_rules_of_a_real_sandbox(user, up):
    text = ("allow: [preset: pypi, '10.7.0.0/24:6379', '[2620:4f:8000::/64]:22']\n"
            "inbound: [{port: 18080, from: 10.0.0.0/8}]")
    result = check(user, text, "--show")
    _, expanded, _, sandbox, gateway = re.split(r"^# .*\n", result.stdout, flags=re.M)
    box = up(text)
    assert digest(result) == box.records()[0]["policy"] == digest(check(user, expanded, "--show"))
    assert "files.pythonhosted.org" in expanded

    listing = "nft --stateless list ruleset"
    loaded = [sh("unshare", "--net", "sh", "-c", f"nft -f - && {listing}", input=script)
              for script in (sandbox, gateway)]
    assert loaded[0] == sh("nsenter", f"--net={box.network}", *listing.split())
    assert "tproxy to :3128" in loaded[1] and "10.7.0.0/24 goto pass" in loaded[1]


def test_a_log_shows_which_entries_were_never_needed(user, up, serve):
    serve(world.echo, 7000)
    serve(world.echo, 7001, world.STRANGER)
    serve(world.echo, 7002, "127.0.0.1", network="/proc/self/ns/net")
    text = f"""\
allow:
  - ok.example.com:7000
  - ok.example.com:7001
  - {world.STRANGER}:7001
  - looked-up.example.com
  - preset: pypi
  - host_port: 7002
  - host_port: 7003
"""
    box = up(text)
    box.resolve("looked-up.example.com", socket.AF_INET)
    for address, port in [(box.resolve("ok.example.com"), 7000), (world.STRANGER, 7001),
                          ("127.0.0.1", 7002)]:
        with box.dial(address, port) as connection:
            assert echoes(connection)
    result = check(user, "# A line that moves the others.\n" + text, "--log", box.log)
    assert places(result) == [(f"{line}:5", "warning") for line in (4, 6, 7, 9)]
    assert check(user, text, "--log", "p.yaml").returncode == 2


def is_valid(text):
    loader = type("Loader", (yaml.SafeLoader,), {})
    loader.add_constructor("tag:yaml.org,2002:timestamp", loader.construct_scalar)
    return jsonschema.Draft7Validator(SCHEMA).is_valid(yaml.load(text, loader))


def test_the_schema_takes_the_samples_and_the_docs_and_refuses_faults(user):
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    texts = [path.read_text() for path in SAMPLES.glob("*.yaml")] + [row[2] for row in LINTS]
    for page in (REPOSITORY / "docs").glob("*.md"):
        texts += re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)
    for text in texts:
        assert is_valid(text), text
    for text in ["alow: []", "allow: [{host: a.test, access: all}]", "allow: [{ports: [1]}]",
                 "allow: [{host: a.test, ports: [0]}]", "inbound: [{port: 80}]", "version: 2",
                 "accept: [{probe: sidecar.vsock}]", "accept: [sidecar.vsock]",
                 *("accept: [%s]" % UNTESTED.replace(".vsock", end) for end in ("", ".v*")),
                 *("allow: [{host: a.test, access: read, %s}]" % key for key in [
                     "credential: {header: x}", "grammar: [a]", "query: {}", "headers: {a: []}",
                     "lock: []", "protocol: go"])]:
        assert not is_valid(text) and check(user, text).returncode == 1, text


def test_the_schema_takes_each_form_of_a_read_rule_and_names_each_preset(user):
    user.write("urls.txt", "https://a.test/\n")
    text = """allow: [{preset: pypi, lock: [urls.txt]}, {
        host: a.test, access: read, lock: urls.txt, grammar: ["/?/**", "!/a/*"], headers: [accept],
        query: {a: any, b: [1, true, "x*"], c: d}, protocol: go-modules}]"""
    assert is_valid(text) and check(user, text).returncode == 0
    names = SCHEMA["definitions"]["rule"]["properties"]["preset"]["examples"]
    assert f"The presets are {', '.join(names)}\n" in check(user, "allow: [{preset: x}]").stderr


def test_it_says_what_each_rule_lets_out(user):
    user.write("urls.txt", "https://a.test/file\n")
    text = f"allow: [{{host: a.test, access: read}}, {{host: b.test, {ACCEPT}}}]"
    free, locked = check(user, text).stdout, check(user, text, "--lock", "urls.txt").stdout
    assert "a.test: open\n" in free and "add `lock: [FILE]`" in free and "bits" not in free
    assert "a.test: closed\n" in locked and "at most 32 requests" in locked
    assert "b.test: accepted\n" in free and "b.test: accepted\n" in locked


def test_the_schema_has_exactly_the_parsers_keys(user):
    result = check(user, "{zzz: 1, pinned: {zzz: 1}, sandbox: {zzz: 1}, "
                         "inbound: [{zzz: 1}], allow: [{host_port: 1, "
                         "zzz: 1}, {zzz: 1, credential: {zzz: 1, aws: {zzz: 1}}, body: {zzz: 1}, "
                         "accept: {zzz: 1}}], deny: [{zzz: 1}], accept: [{zzz: 1}]}")
    parsers = re.findall(r"The keys of .* are (.*)", result.stderr)
    objects = [SCHEMA, *(one for one in SCHEMA["definitions"].values() if "properties" in one)]
    assert sorted(parsers) == sorted(", ".join(one["properties"]) for one in objects)
