"""egress import: what each format means, and what has to be refused."""
import pytest
import yaml

from product import REPOSITORY

SAMPLES = {path.stem: path.read_text() for path in (REPOSITORY / "tests/samples/import").iterdir()}
CHOICES = {"squid": ["--for", "builders"], "smokescreen": ["--for", "builder"]}
URLS = ["http://files.example.com", "files.example.com", "cdn.example.org", "a.cdn.example.org",
        "b.a.cdn.example.org", "bad.cdn.example.org", "api.example.com",
        "http://api.example.com/v1/a/b", "ssh://git.example.com", "mail.example.com"]
# For each sample, whether each of those is allowed.
MEANINGS = {
    "hosts": "yy-y-yy-y-",
    "squid": "yyyyy-y---",
    "smokescreen": "yy-yy-yy--",
    "sandbox-runtime": "-y-yy---y-",
    "harden-runner": "yy-yyyy-y-",
    "iron-proxy": "yyyyyy----",
    "cilium": "-y-y-y-y--",
}
BUMP = """acl plain dstdomain .a.test b.test
acl named ssl::server_name x.a.test B.test c.test
acl tls port 443
acl one at_step SslBump1
acl two at_step SslBump2
acl three at_step SslBump3
"""
RECIPE = """ssl_bump peek one all
ssl_bump peek two named
ssl_bump splice three named
ssl_bump terminate two all
http_access deny all"""


def translate(user, name, text, *flags):
    user.write("source", text)
    return user.run("egress", "import", name, "source", *(flags or CHOICES.get(name, [])))


def edited(name, old, new):
    assert old in SAMPLES[name]
    return SAMPLES[name].replace(old, new, 1)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_keeps_its_meaning_and_passes_check(user, name):
    result = translate(user, name, SAMPLES[name])
    assert (result.returncode, result.stderr) == (0, "")
    user.write("p.yaml", result.stdout)
    assert user.run("egress", "check", "p.yaml").stdout.endswith("p.yaml: 0 errors, 0 warnings\n")
    statuses = [user.run("egress", "explain", "-p", "p.yaml", url).returncode for url in URLS]
    assert "".join("y-"[status] for status in statuses) == MEANINGS[name]


@pytest.mark.parametrize("name", SAMPLES)
def test_it_is_the_same_however_it_is_saved_or_typed(user, name):
    clean = translate(user, name, edited(name, "files.", "xn--bcher-kva.")).stdout
    typed = edited(name, "files.example.com", "BÜCHER.Example.COM.").replace("\n", "\r\n")
    assert "xn--bcher-kva" in clean
    for encoding in "utf-8-sig", "utf-16", "utf-16-be":
        assert translate(user, name, typed.encode(encoding)).stdout == clean


@pytest.mark.parametrize("name, old, new, place, words", [
    ("hosts", "files.", "0.0.0.0 files.", "2:9", "one host a line"),
    ("hosts", "files.example.com", "https://files.example.com/a", "2:1", "with a path"),
    ("hosts", "files.", "-files.", "2:1", "exclusion"),
    ("hosts", "# What the build downloads", "Hosts", "1:1", "heading"),
    ("hosts", "*.cdn.example.org", "*.org", "4:1", "public suffix"),
    ("hosts", "10.7.0.9", "169.254.169.254", "6:1", "metadata"),
    ("squid", "acl blocked dstdomain", "acl blocked url_regex", "14:18", "url_regex"),
    ("squid", "deny blocked", "deny blocked SSL_ports", "14:1", "every port"),
    ("squid", "deny blocked", "deny localhost blocked", "14:18", "limits the clients"),
    ("squid", "http_access deny blocked", "http_acess deny blocked", "14:1", "not a directive"),
    ("squid", "builders sites", "builders", "15:1", "every host"),
    ("squid", "builders sites", "builders sites !blocked", "15:34", "exceptions"),
    ("squid", "deny all", "deny blocked", "17:1", "deny all"),
    ("squid", "bad.cdn.example.org", "bad.cdn.example.org:443", "6:23", "has a port"),
    ("squid", "http_port 3128", "ssl_bump terminate SSL_ports", "1:20", "one list of names"),
    ("squid", "http_port 3128", "include more.conf", "1:1", "include"),
    ("squid", "http_port 3128", "redirect_program filter", "1:1", "redirect_program"),
    ("squid", "dstdomain files.example.com .cdn.example.org", "dst 10.2.0.0/24",
     "7:15", "only HTTP"),
    ("squid", "bad.cdn.example.org", '"missing.txt"', "6:23", "missing.txt"),
    ("smokescreen", "enforce", "open", "5:13", "every host"),
    ("smokescreen", "global_deny_list", "global_denylist", "14:1", '"global_deny_list"?'),
    ("smokescreen", '"*.cdn.example.org"', "*.cdn.example.org", "8:10", "in quotes"),
    ("smokescreen", "name: builder", "name: other", "1:1", "one of: other, mailer"),
    ("sandbox-runtime", "files.example.com:80", "a.cdn.example.org:80", "4:46", "one port"),
    ("sandbox-runtime", '"allowLocalBinding": false', '"httpProxyPort": 1', "5:5", "looser"),
    ("sandbox-runtime", '"deniedDomains"', '"blockedDomains"', "4:5", "unknown key"),
    ("harden-runner", "egress-policy: block", "policy: stored", "8:11", "looser"),
    ("harden-runner", " api.example", " # api.example", "9:30", "no comment"),
    ("harden-runner", "api.example.com", "${{ vars.HOSTS }}", "9:30", "expression"),
    ("iron-proxy", "[POST], paths: [/v2", "[GET], paths: [/v2", "12:18", "other methods"),
    ("iron-proxy", "methods: [POST]", "source_ip: 10.0.0.1", "11:35", "looser"),
    ("iron-proxy", "/v1/*", "/v1/**", "11:60", "stars"),
    ("iron-proxy", "transforms:", "transforms:\n  - name: secrets", "5:5", "credential"),
    ("iron-proxy", "transforms:", "transforms:\n  - name: allowlist", "6:5", "both"),
    ("iron-proxy", "domains:", "cidrs: [10.2.0.0/24]\n      domains:", "7:15", "only HTTP"),
    ("cilium", '"*.cdn', '"a*.cdn', "17:25", "wildcard"),
    ("cilium", 'matchPattern: "*"', 'matchPattern: "*.example.com"', "17:25", "DNS rules"),
    ("cilium", "spec:", "egressDeny: []\nspec:", "5:1", "egressDeny"),
    ("cilium", "/v1/.*", "/v1/a+", "24:45", "expression"),
    ("cilium", "/v1/.*", "/v1/a", "24:20", "no query"),
    ("cilium", "path: /v1/.*", "headers: [a]", "24:39", "looser"),
    ("cilium", "toFQDNs: [{matchName: api.example.com}]", "toEntities: [world]", "20:7", "pods"),
    ("cilium", "toCIDR: [192.175.48.64/26]", "toPorts: [{}]", "26:7", "looser"),
    ("cilium", "toCIDR: [192.175.48.64/26]", "toCIDRSet: [{cidr: 10.0.0.0/8, except: [10.1.1.1]}]",
     "26:19", "whole ranges"),
    ("cilium", "matchName: files", "matchName: a*", "16:22", "no wildcard"),
    ("cilium", '{port: "80"}', '{port: "80", endPort: 8000}', "22:19", "one by one"),
    ("smokescreen", "enforce", "enforced", "5:13", "enforce, report or open"),
    ("squid", "allow builders sites", "allow builders sights", "15:28", "no acl is named"),
    ("squid", "deny blocked", "deny", "14:1", "incomplete"),
    ("sandbox-runtime", '"network"', '"net"', "1:1", "Check the format"),
])
def test_what_cannot_be_expressed_is_an_error(user, name, old, new, place, words):
    result = translate(user, name, edited(name, old, new))
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = [line for line in result.stderr.splitlines() if words in line][:1]
    assert line.startswith(f"source:{place}: error: ")


def web(host, *ports, **more):
    return {"host": host, **more, "ports": list(ports)}


@pytest.mark.parametrize("name, text, allowed", [
    ("hosts", '"a.test",\nhttps://b.test/\nA.test:443\nnull.',
     ["a.test", web("b.test", 443), "null"]),
    ("harden-runner", "a.test b.test:80", [web("a.test", 443), web("b.test", 80)]),
    ("squid", "acl a dstdomain https://a.test/\nhttp_access allow a", [web("a.test", 443)]),
    ("squid", ".a.test\nb.test", ["a.test", "**.a.test", "b.test"]),
    ("squid", 'acl a dstdomain -n "list"\nhttp_access allow a', ["listed.test"]),
    ("squid", "acl a dstdomain a.test \\\n b.test\nhttp_access deny !a", ["a.test", "b.test"]),
    ("squid", "acl a dstdomain a.test\nacl p port 22\nhttp_access allow a p",
     [web("a.test", 22, access="tcp")]),
    ("squid", "acl a dstdomain a.test\nhttp_access deny CONNECT\nhttp_access allow a",
     [web("a.test", 80)]),
    ("squid", "acl a dstdomain a.test\nacl p port 443\nhttp_access allow a \\\n# TLS\n\n p",
     [web("a.test", 443)]),
    ("squid", BUMP + "http_access allow plain\nhttp_access allow tls\n" + RECIPE,
     [web("a.test", 80), web("**.a.test", 80), "b.test", web("x.a.test", 443),
      web("c.test", 443)]),
    ("squid", BUMP + "http_access allow plain\n" + RECIPE,
     [web("a.test", 80), web("**.a.test", 80), "b.test", web("x.a.test", 443)]),
    ("squid", BUMP + "http_access allow tls\nssl_bump peek one\nssl_bump terminate !named",
     [web("x.a.test", 443), web("b.test", 443), web("c.test", 443)]),
    ("squid", BUMP + "http_access allow CONNECT tls\nssl_bump bump named\nssl_bump terminate all",
     []),
    ("squid", BUMP.replace("443", "8443") + "http_access allow tls\n" + RECIPE,
     [web(name, 8443) for name in ("x.a.test", "b.test", "c.test")]),
    ("squid", BUMP + "http_access allow tls\nssl_bump terminate all\nssl_bump splice one", []),
    ("iron-proxy", "{control_plane: {poll_interval: 10s}, transforms: [{name: allowlist, "
     "config: {domains: [a.test]}}]}", ["a.test"]),
    ("squid", "acl a dstdomain a.test\nhttp_access deny all\nhttp_access allow a", []),
    ("sandbox-runtime", '{"network":{"deniedDomains":["*"],"allowedDomains":["a.test"]}}', []),
    ("sandbox-runtime", '{"network":{"deniedDomains":["*:80"],"allowedDomains":["a.test"]}}',
     [web("a.test", 443)]),
    ("iron-proxy", "{domains: [a.test], rules: [{host: a.test, methods: [GET]}]}", ["a.test"]),
    ("iron-proxy", "rules: [{host: a.test, methods: [GET]}, {host: a.test, methods: [put]}]",
     [{"host": "a.test", "access": "write", "methods": ["GET", "PUT"]}]),
    ("cilium", edited("cilium", "GET|POST, path: /v1/.*", "GET, path: /v1/a").replace(
        "protocol: TCP", "protocol: UDP") + "---\nkind: Service\n",
     [web("api.example.com", 80, access="read", methods=["GET"], paths=["/v1/a"])]),
])
def test_other_shapes_of_each_format(user, name, text, allowed):
    user.write("list", "# A comment\nlisted.test\n")
    result = user.run("egress", "import", name, user.write("source", text))
    assert result.returncode == 0, result.stderr
    assert yaml.safe_load(result.stdout)["allow"] == allowed


def test_ciliums_ranges_keep_their_ports_exceptions_and_denials(user):
    result = translate(user, "cilium", """kind: CiliumNetworkPolicy
spec:
  egress:
    - {toCIDR: [10.1.0.7], toPorts: [ports: [{port: "5432", endPort: 5433}]]}
    - {toCIDRSet: [{cidr: 10.2.0.0/16, except: [10.2.9.0/24]}], toPorts: [ports: [port: "22"]]}
  egressDeny: [toCIDRSet: [cidr: 10.2.8.0/24]]
""")
    assert yaml.safe_load(result.stdout) == {"version": 1, "allow": [
        {"cidr": "10.1.0.7", "access": "tcp", "ports": [5432, 5433]},
        {"cidr": "10.2.0.0/16", "access": "tcp", "ports": [22]}],
        "deny": ["10.2.9.0/24", "10.2.8.0/24"]}


@pytest.mark.parametrize("name, text, words", [
    ("smokescreen", edited("smokescreen", "enforce", "report"), "report only logs"),
    ("iron-proxy", "{domains: [a.test], warn: true}", "warn only logs"),
    ("iron-proxy", "{transforms: [{name: allowlist, config: {domains: [a.test]}}],"
                   " dns: {passthrough: [b.test]}}", "dns.passthrough"),
    ("sandbox-runtime", edited("sandbox-runtime", "false", "true"), "allowLocalBinding"),
    ("squid", "acl a dstdomain a.test\nacl p port 443-900\nhttp_access allow a p", "443-900"),
])
def test_what_is_tightened_or_left_out_is_said_and_kept_as_a_comment(user, name, text, words):
    result = user.run("egress", "import", name, user.write("source", text),
                      *(CHOICES[name] if name == "smokescreen" else []))
    assert result.returncode == 0 and words in result.stderr and "warning: " in result.stderr
    assert any(line.startswith("# Line") and words in line for line in result.stdout.splitlines())


def test_several_workloads_need_a_choice(user):
    for name, other in ("smokescreen", "one of: builder, mailer"), ("squid", "--for builders"):
        result = user.run("egress", "import", name, user.write("source", SAMPLES[name]))
        assert result.returncode == 1 and other in result.stderr
    result = translate(user, "smokescreen", SAMPLES["smokescreen"], "--for", "mailer")
    assert yaml.safe_load(result.stdout)["allow"] == ["mail.example.com", "api.example.com"]


def test_another_cilium_policy_of_the_file_still_restricts(user):
    own = """---
kind: CiliumNetworkPolicy
metadata: {name: own}
spec: {egress: [toFQDNs: [matchName: a.test]]}
"""
    result = translate(user, "cilium", SAMPLES["cilium"] + own, "--for", "own")
    assert yaml.safe_load(result.stdout) == {
        "version": 1, "allow": ["a.test"], "deny": ["192.175.48.64/26"]}
    result = translate(user, "cilium", edited("cilium", '"*"', '"**.org"') + own, "--for", "own")
    assert result.returncode == 1 and "DNS rules" in result.stderr
    misspelt = edited("cilium", "egressDeny", "egressdeny")
    result = translate(user, "cilium", misspelt + own, "--for", "own")
    assert result.returncode == 1 and "egressdeny" in result.stderr


def test_text_from_the_source_stays_in_its_comment(user):
    name = "a\nallow: [no.test]\u2028#"
    text = edited("harden-runner", "block", '"audit\\nallow: [no.test]\\Lx: 1"')
    result = user.run("egress", "import", "harden-runner", user.write(name, text))
    clean = translate(user, "harden-runner", SAMPLES["harden-runner"])
    assert "warning: egress-policy is audit" in result.stderr and "# Line 8: " in result.stdout
    assert yaml.safe_load(result.stdout) == yaml.safe_load(clean.stdout)


def test_a_list_that_squid_terminates_is_denied(user):
    text = BUMP + "http_access allow plain\nssl_bump peek one\nssl_bump terminate named\n"
    result = user.run("egress", "import", "squid", user.write("source", text))
    assert yaml.safe_load(result.stdout)["deny"] == ["x.a.test", "b.test", "c.test"]
