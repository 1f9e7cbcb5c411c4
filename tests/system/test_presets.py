"""Each preset against servers that behave as its service does, under the service's own names.

tests/unit/test_presets.c has the grammars' paths in bulk.
"""
import hashlib
import json
import shutil

import pytest

import packages
from mirrors import JSON, MIRROR, Mirrors
from packages import marker
from test_downloads import publish_npm_package, succeed
from web import ask
from world import OK

GO, SUM = "proxy.golang.org", "sum.golang.org"
HUGGING_FACE_STORES = ["us.aws.cdn.hf.co", "us.gcp.cdn.hf.co"]
HOSTS = [MIRROR, GO, SUM, "huggingface.co", *HUGGING_FACE_STORES, "api.github.com",
         "raw.githubusercontent.com", "registry-1.docker.io", "ghcr.io", "pypi.org",
         "rubygems.org", "index.rubygems.org"]
ACCEPT = "accept: {owner: ops, until: 9999-12-31, reason: ours}"


@pytest.fixture
def service(serve, authority, dns):
    """Plays every one of HOSTS, and at first answers any path."""
    made = Mirrors()
    made.context = authority.server(*HOSTS)
    made.routes.clear()
    dns.records.update({host: [OK] for host in HOSTS})
    serve(made, 443)
    return made


def policy(*presets):
    return json.dumps({"allow": [{"preset": preset} for preset in presets]})


def get(box, host, path, **options):
    with box.secure(host) as connection:
        return ask(connection, path, host, **options)


def arrives(box, service, host, path, **options):
    before = len(service.requests)
    get(box, host, path, **options)
    return len(service.requests) > before


@pytest.mark.parametrize("preset, proxy, lookup", [
    ("go", (GO, ""), (SUM, "/lookup")),
    (f"go={MIRROR}", (MIRROR, "/go"), (MIRROR, f"/go/sumdb/{SUM}/lookup"))], ids=["own", "mirror"])
def test_go_never_has_a_module_fetched_from_a_stranger(up, service, preset, proxy, lookup):
    relayed = []

    def answer(handler):
        if "cached.test/a" in handler.path:
            return handler.reply()
        if "/lookup/" in handler.path or handler.headers["Disable-Module-Fetch"] != "true":
            relayed.append(handler.path)
        handler.reply(b"", 404)

    def fetch(box, module):
        return [get(box, proxy[0], f"{proxy[1]}/{module}/@v/v1.0.0.mod",
                    Disable_Module_Fetch="false").status,
                get(box, lookup[0], f"{lookup[1]}/{module}@v1.0.0").status]

    service.routes[None] = answer
    box = up(policy(preset))
    assert fetch(box, "cached.test/a") == [200, 200]
    assert fetch(box, "no.test/secret") == [404, 403] and box.refusals() == ["module-not-cached"]
    assert get(box, proxy[0], f"{proxy[1]}/no.test/secret/@v/list").status == 404
    assert relayed == []
    box.reload("allow: []", *(word for host in (GO, SUM, MIRROR) for word in ("--read", host)))
    assert fetch(box, "no.test/secret") == [404, 404] and len(relayed) == 2


@pytest.mark.parametrize("preset, host", [("huggingface", "huggingface.co"),
                                          (f"huggingface={MIRROR}", MIRROR)])
def test_hugging_face_lists_a_repository(up, service, preset, host):
    box, tree = up(policy(preset)), "/api/models/o/m/tree/abc"
    get(box, host, f"{tree}?recursive=true&expand=false")
    assert [request.path for request in service.requests] == [f"{tree}?recursive=true&expand=false"]
    assert not arrives(box, service, host, f"{tree}?recursive=secret")
    assert not arrives(box, service, host, "/api/models/o/m/xet-write-token/main")


def test_hugging_face_downloads_from_either_store(user, service):
    service.routes[None] = service.route
    for host in HUGGING_FACE_STORES:
        service.put_in_store(f"https://huggingface.co/o/m/resolve/main/{host}", host.encode(),
                             f"https://{host}/xet-bridge-us")
    result = user.confined("curl -fsSL https://huggingface.co/o/m/resolve/main/{%s}"
                           % ",".join(HUGGING_FACE_STORES), "--preset", "huggingface")
    assert (succeed(result), result.stderr) == ("".join(HUGGING_FACE_STORES), "")


def test_a_plain_npm_install_is_denied_nothing(user, front):
    publish_npm_package(front)
    front()
    user.write("../home/.npmrc", "registry=https://ok.example.com/\n")
    user.write("package.json", "{}")
    result = user.confined("npm install @s/demo", "--preset", "npm")
    assert "added 1 package" in succeed(result) and "denied" not in result.stderr
    result = user.confined("curl -d {} https://ok.example.com/-/npm/v1/security/advisories/bulk",
                           "--preset", "npm")
    assert "an install does without it" in result.stderr and "write" not in result.stderr
    assert not any("POST" in line for line in front.log())


@pytest.mark.parametrize("files, registry", [
    ({}, f"https://{MIRROR}"),
    ({"../home/.yarnrc": f'registry "https://me:hunter2@{MIRROR}/npm/"'}, f"https://{MIRROR}/npm"),
    ({"../home/.yarnrc.yml": f"npmRegistryServer: https://{MIRROR}/npm"}, f"https://{MIRROR}/npm"),
    ({"../home/.npmrc": "registry=https://pypi.org/npm"}, "https://pypi.org/npm")],
    ids=["asked", "yarnrc", "yarnrc.yml", "npm-has-a-mirror"])
def test_npm_allows_yarns_own_registry(user, service, files, registry):
    for tool, said in ("npm", "https://ok.example.com/"), ("yarn", f"a warning\nhttps://{MIRROR}"):
        user.write(f"../tools/{tool}", f"#!/bin/sh\necho '{said}'\n", 0o755)
    for name, text in {**files, ".yarnrc": 'registry "https://no.test"'}.items():
        user.write(name, text + "\n")
    result = user.confined(f"curl -s https://{MIRROR}/npm/a/-/a-1.0.0.tgz; env", "--preset", "npm",
                           env={"PATH": f"{user.base}/tools:{user.environment['PATH']}"})
    assert {f"YARN_REGISTRY={registry}", f"YARN_NPM_REGISTRY_SERVER={registry}"} <= set(
        succeed(result).splitlines())
    assert service.saw("a-1.0.0.tgz") == (MIRROR in registry)
    assert "hunter2" not in result.stdout + result.stderr and "no.test" not in result.stderr


@pytest.mark.parametrize("preset, api, raw", [
    ("github", ("api.github.com", ""), ("raw.githubusercontent.com", "")),
    (f"github={MIRROR}", (MIRROR, "/api/v3"), (MIRROR, "/raw"))], ids=["own", "mirror"])
def test_github_serves_raw_files_and_its_media_types(up, service, preset, api, raw):
    box = up(policy(preset))
    assert get(box, raw[0], f"{raw[1]}/o/r/main/README.md").status == 200
    for kind in ["application/vnd.github.3.sha", "application/vnd.github+json",
                 "application/vnd.github.raw", "application/octet-stream"]:
        get(box, api[0], f"{api[1]}/repos/o/r/commits/main", Accept=kind)
        assert service.requests[-1].headers["Accept"] == kind
    assert arrives(box, service, api[0], f"{api[1]}/repos/o/r/commits/main", Accept="text/secret")
    assert not arrives(box, service, api[0], f"{api[1]}/search/code") and not service.saw("secret")


@pytest.mark.parametrize("name, host, own", [("docker-hub", "registry-1.docker.io", "docker.io"),
                                             ("ghcr", "ghcr.io", "ghcr.io")])
def test_a_registry_takes_containerds_queries(up, service, name, host, own):
    box = up(policy(name, f"{name}={MIRROR}"))
    for registry in host, MIRROR:
        assert arrives(box, service, registry, "/v2/o/app/tags/list?n=100&last=v1")
    assert arrives(box, service, MIRROR, f"/v2/o/app/manifests/1?ns={own}")
    assert not arrives(box, service, MIRROR, "/v2/o/app/manifests/1?ns=no.test")
    assert not arrives(box, service, MIRROR, f"/v2/o/app/manifests/1?ns={own}&ns=no.test")


def test_a_client_that_posts_its_login_for_a_token_is_told_to_use_get(up, service):
    service.routes["/v2/"] = lambda handler: handler.reply(
        b"", 401, WWW_Authenticate='Bearer realm="https://ghcr.io/token",service="ghcr.io"')
    box = up(policy("ghcr"))
    assert get(box, "ghcr.io", "/v2/").status == 401
    assert get(box, "ghcr.io", "/token", method="POST", body=b"password=secret").status == 404
    assert get(box, "ghcr.io", "/token?scope=repository:o/app:pull").status == 200
    assert not service.saw("secret")


def test_a_mirrors_admin_api_and_a_url_inside_a_path_are_refused(up, service):
    paths = ["/service/rest/v1/security/users/", "/https://no.test/secret.whl"]
    box = up(policy(f"pypi={MIRROR}"))
    assert arrives(box, service, MIRROR, "/repository/pypi/simple/demo/")
    assert not any(arrives(box, service, MIRROR, path) for path in paths)
    assert set(box.refusals()) == {"not-a-download"}
    box.reload("allow: []", "--read", MIRROR)
    assert all(arrives(box, service, MIRROR, path) for path in paths)


def test_two_presets_share_a_mirror(user, up, service):
    user.write("requirements.txt", "demo==1\n")
    user.write("go.sum", "a.test/a v1.0.0 h1:ab=\n")
    text = "allow: [{preset: pypi=%s/pypi/simple, max_sent: 1MiB%%s}, " \
           "{preset: go=%s/go, max_sent: 1MiB%%s}]" % (MIRROR, MIRROR)
    paths = ["/pypi/simple/demo/", "/go/a.test/a/@v/v1.0.0.mod", "/pypi/simple/other/", "/other"]
    box = up(text % ("", ""))
    assert [arrives(box, service, MIRROR, path) for path in paths] == [True, True, True, False]
    box.reload(text % (", lock: requirements.txt", ", lock: go.sum"))
    assert [arrives(box, service, MIRROR, path) for path in paths] == [True, True, False, False]
    for keys in (", lock: requirements.txt", ""), ("", f", resolves_to: {OK}"):
        assert "Give both the same keys" in box.change("reload", text % keys).stderr


@pytest.mark.parametrize("keys", [("", f", {ACCEPT}"), (f", {ACCEPT}", "")], ids=range(2))
def test_either_preset_on_a_mirror_can_accept_it_and_neither_is_unused(user, keys):
    user.write("../home/.npmrc", f"registry=https://{MIRROR}/\n")
    user.write("p.yaml", f"allow: [{{preset: pypi={MIRROR}%s}}, {{preset: npm%s}}]" % keys)
    result = user.run("egress", "check", "p.yaml")
    assert f"{MIRROR}: accepted" in result.stdout and "0 errors, 0 warnings" in result.stdout


def test_a_whole_preset_takes_a_lock_or_an_acceptance(user, up, service):
    user.write("requirements.txt", "demo==1\n")
    box = up(f"allow: [{{preset: pypi, lock: requirements.txt}}, {{preset: maven, {ACCEPT}}}]")
    assert arrives(box, service, "pypi.org", "/simple/demo/")
    assert not arrives(box, service, "pypi.org", "/simple/other/")
    assert [line for line in user.run("egress", "check", "box0.yaml").stdout.splitlines()
            if line[0] != " "][:-1] == ["pypi.org: closed", "files.pythonhosted.org: closed",
                                        "repo.maven.apache.org, repo1.maven.org: accepted"]


BUILD_GEM = """
    require "rubygems/package"; require "zlib"
    spec = Gem::Specification.new("demo", "1.0.0") { |s|
        s.summary = "d"; s.authors = ["t"]; s.files = ["lib/demo.rb"] }
    Gem::Package.build(spec, true)
    File.binwrite("spec", Zlib::Deflate.deflate(Marshal.dump(spec)))"""


def publish_gem(service, folder):
    data = (folder / "demo-1.0.0.gem").read_bytes()
    info = f"---\n1.0.0 |checksum:{hashlib.sha256(data).hexdigest()}\n"
    digest = hashlib.md5(info.encode()).hexdigest()
    service.routes[None] = service.route
    for host in "rubygems.org", "index.rubygems.org":
        service.put(f"https://{host}/versions", f"---\ndemo 1.0.0 {digest}\n")
        service.put(f"https://{host}/info/demo", info)
        service.put(f"https://{host}/gems/demo-1.0.0.gem", data)
        service.put(f"https://{host}/quick/Marshal.4.8/demo-1.0.0.gemspec.rz",
                    (folder / "spec").read_bytes())


@pytest.mark.slow
def test_gem_and_bundler_install(user, service, programs):
    tools = programs / "conda/bin"
    if not (tools / "ruby").exists():
        pytest.skip("Ruby is not installed: run scripts/setup test")
    user.write("lib/demo.rb", marker("demo", "1.0.0"))
    user.write("Gemfile", 'source "https://rubygems.org"\ngem "demo"\n')
    succeed(user.run(tools / "ruby", "-e", BUILD_GEM))
    publish_gem(service, user.folder)
    result = user.confined(f"""set -e; rm *.gem
        {tools}/ruby {tools}/gem install --no-document -i by-gem -n by-gem/bin demo
        BUNDLE_PATH=by-bundler {tools}/ruby {tools}/bundle install""",
                           "--preset", "rubygems", "--ro", programs)
    succeed(result)
    assert "denied" not in result.stderr, result.stderr
    for folder in "by-gem", "by-bundler":
        assert [path.read_text() for path in (user.folder / folder).rglob("demo.rb")] == [
            marker("demo", "1.0.0")]


SECRET_BASE = f"https://me:hunter2@{MIRROR}/t/hunter2/conda"


@pytest.mark.parametrize("condarc, variables", [
    (f"channels: [{SECRET_BASE}/demo]", {}),
    (f"channels: [demo, 's3://me:hunter2@bucket/a']\nchannel_alias: {SECRET_BASE}", {}),
    ("channels: [https://no.test/a]", {"CONDA_CHANNELS": f"{SECRET_BASE}/demo"})],
    ids=["url", "alias", "variable"])
def test_micromamba_installs_from_the_operators_channel(user, service, condarc, variables):
    if not shutil.which("micromamba", path=user.environment["PATH"]):
        pytest.skip("micromamba is not installed")
    data, entry = packages.conda_package("demo", "1.0.0")
    service.routes[None] = service.route
    service.put(f"https://{MIRROR}/conda/demo/noarch/demo-1.0.0-0.tar.bz2", data)
    service.put(f"https://{MIRROR}/conda/demo/noarch/repodata.json", json.dumps(
        {"info": {"subdir": "noarch"}, "packages": {"demo-1.0.0-0.tar.bz2": entry}}), JSON)
    user.write("../home/.condarc", condarc)
    user.write(".condarc", "channels: [https://no.test/own]")
    result = user.confined("micromamba create --no-rc -qy -r /tmp/root -p /tmp/made demo && "
                           "cat /tmp/made/demo.txt && env", "--preset", "conda", env=variables)
    assert marker("demo", "1.0.0") in succeed(result) and "denied" not in result.stderr
    assert f"allows {MIRROR}:443" in result.stderr and "no.test" not in result.stderr
    assert "hunter2" not in result.stdout + result.stderr and not service.saw("hunter2")
