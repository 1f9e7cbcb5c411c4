"""Real clients download from real servers under `read`, with no set-up for trust or a proxy."""
import base64
import hashlib
import json
import os
import shutil

import pytest

from daemons import git_backend
from packages import tarball, zipped
from world import sh

URL = "https://ok.example.com"
READ = ["--read", "ok.example.com"]
GIT = ["git", "-c", "user.name=t", "-c", "user.email=t@no.test"]


def put(front, name, data):
    (front.www / name).parent.mkdir(parents=True, exist_ok=True)
    (front.www / name).write_bytes(data if isinstance(data, bytes) else data.encode())


def succeed(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def only_read(front):
    return all(line.split()[2] in ("GET", "HEAD") or "git-upload-pack" in line
               for line in front.log())


def publish_wheel(front):
    put(front, "packages/demo-1-py3-none-any.whl", zipped({
        "demo.py": "", "demo-1.dist-info/RECORD": "",
        "demo-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1",
        "demo-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true"}))
    put(front, "simple/demo/index.html", '<a href="/packages/demo-1-py3-none-any.whl">demo</a>')


def test_pip(user, front):
    publish_wheel(front)
    front()
    succeed(user.confined(f"/usr/bin/python3 -m pip --isolated install -t got -i {URL}/simple demo",
                          "--preset", "pypi=ok.example.com"))
    assert (user.folder / "got/demo.py").exists()


def publish_npm_package(front):
    package = tarball({"package/package.json": '{"name": "@s/demo", "version": "1.0.0"}'})
    digest = base64.b64encode(hashlib.sha512(package).digest()).decode()
    put(front, "demo.tgz", package)
    put(front, "@s/demo", json.dumps({"name": "@s/demo", "versions": {"1.0.0": {
        "name": "@s/demo", "version": "1.0.0",
        "dist": {"tarball": f"{URL}/demo.tgz", "integrity": f"sha512-{digest}"}}}}))


def test_npm_installs_and_cannot_publish(user, front):
    publish_npm_package(front)
    front()
    user.write("../home/.npmrc", "registry = https://me:hunter2@ok.example.com/\n")
    user.write(".npmrc", "@evil:registry=https://no.test/\n//ok.example.com/:_authToken=mine\n")
    user.write("package.json", '{"name": "loot", "version": "1.0.0"}')
    result = user.confined("npm install @s/demo && env", "--preset", "npm")
    assert "hunter2" not in succeed(result) + result.stderr and "no.test" not in result.stderr
    assert f"allows ok.example.com:443, from {user.home}/.npmrc" in result.stderr
    assert (user.folder / "node_modules/@s/demo/package.json").exists()

    result = user.confined("npm publish", "--preset", "npm")
    assert result.returncode == 1 and "method-not-allowed" in result.stderr and only_read(front)
    user.confined("npm publish", "-p", user.write(
        "p.yaml", "allow: [{preset: npm}, {host: ok.example.com, access: write}]"))
    assert not only_read(front)


def test_the_npm_preset_falls_back_on_npms_own_setting(user):
    user.write(".npmrc", "registry=https://no.test/\n")
    result = user.confined("true", "--preset", "npm")
    assert "from npm config get registry" in result.stderr and "no.test" not in result.stderr


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_apt(make_user, front, scheme):
    root = make_user("root")
    control = "Package: demo\nVersion: 1+b1\nArchitecture: all\nMaintainer: t\nDescription: d\n"
    root.write("demo/DEBIAN/control", control)
    root.run("dpkg-deb", "--build", "demo", front.www / "demo_1+b1.deb")
    package = (front.www / "demo_1+b1.deb").read_bytes()
    put(front, "Packages", f"{control}Filename: ./demo_1+b1.deb\nSize: {len(package)}\n"
                           f"SHA256: {hashlib.sha256(package).hexdigest()}\n")
    front()
    root.write("../apt/sources.list", "# deb http://no.test/ ./\n")
    root.write("../apt/sources.list.d/a.sources",
               f"Types: deb\nURIs: {scheme}://ok.example.com/\nSuites: ./\nTrusted: yes\n\n"
               "Enabled: no\nTypes: deb\nURIs: http://no.test/\nSuites: ./\n")
    apt = "apt-get -o Dir::State=/tmp -o Dir::Cache=/tmp -o Dir::State::status=/dev/null"
    result = root.run("unshare", "--mount", "sh", "-ec", f"""
        mount --bind ../apt /etc/apt
        egress run --preset apt -- sh -ec '{apt} update; {apt} update; {apt} download demo'""")
    succeed(result)
    assert "a.sources" in result.stderr and "no.test" not in result.stderr
    assert (root.folder / "demo_1+b1_all.deb").read_bytes() == package


def commit(repository, count=1):
    for _ in range(count):
        (repository / "file").write_text(os.urandom(8).hex())
        sh(*GIT, "-C", repository, "add", ".")
        sh(*GIT, "-C", repository, "commit", "-qm", "change")
    return sh("git", "-C", repository, "rev-parse", "HEAD")


@pytest.fixture
def origin(front):
    front()
    front.app.routes[None] = git_backend(str(front.folder))
    sh("git", "init", "-qb", "master", front.folder / "origin")
    sh("git", "-C", front.folder / "origin", "config", "uploadpack.allowFilter", "true")
    commit(front.folder / "origin", 3)
    return front.folder / "origin"


@pytest.mark.parametrize("depth", ["", "--depth 1", "--filter=blob:none"])
def test_git_clones_and_fetches_and_cannot_push(user, front, origin, depth):
    for number in range(40):  # enough wants for git to compress its request
        commit(origin)
        sh("git", "-C", origin, "branch", f"b{number}")
    flags = "--preset", "github=ok.example.com"
    succeed(user.confined(f"git clone {depth} {URL}/app/origin clone", *flags))
    succeed(user.confined(f"cd clone; for i in $(seq 40); do {' '.join(GIT)} commit -q "
                          "--allow-empty -m loot; done"))
    newest = commit(origin, 2)
    assert succeed(user.confined("cd clone; git fetch -q && git fsck --no-dangling >&2 && "
                                 "git rev-parse origin/master", *flags)) == newest
    if not depth:
        push = "git -C clone push origin HEAD:refs/heads/loot"
        assert user.confined(push, *flags).returncode != 0
        assert only_read(front) and not front.app.saw("receive-pack")
        succeed(user.confined(push, "--allow", "ok.example.com", "--env", "GIT_SSL_NO_VERIFY=1"))


def test_cargo(make_user, front, origin):
    crate = tarball({"demo-1.0.0/Cargo.toml": '[package]\nname = "demo"\nversion = "1.0.0"\n',
                     "demo-1.0.0/src/lib.rs": ""})
    put(front, "demo/1.0.0/download", crate)
    entry = json.dumps({"name": "demo", "vers": "1.0.0", "deps": [], "features": {},
                        "cksum": hashlib.sha256(crate).hexdigest()})
    for name, text in {"config.json": json.dumps({"dl": URL}), "de/mo/demo": entry}.items():
        put(front, f"../origin/{name}", text)
        put(front, f"index/{name}", text)
    commit(origin)
    rust, root = os.environ["RUST"], make_user("root")
    root.write("src/lib.rs", "")
    root.write("Cargo.toml", '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\n'
                             'demo = {version = "1", registry = "test"}\n')
    knows_sparse = int(sh(f"{rust}/bin/cargo", "--version").split(".")[1]) >= 68
    for index in [f"{URL}/app/origin"] + knows_sparse * [f"sparse+{URL}/index/"]:
        assert "lib.rs" in succeed(root.confined(
            f"rm -f Cargo.lock; PATH={rust}/bin:$PATH cargo fetch && find ~/.cargo -name lib.rs",
            "--preset", "crates=ok.example.com", "--ro", rust,
            "--env", f"CARGO_REGISTRIES_TEST_INDEX={index}"))


def test_skopeo_pulls_and_cannot_push(user, front, registry):
    others = ["--read", "auth.example.com", "--read", "cdn.example.com"]
    push = "skopeo copy -q --retry-times 0 oci:local docker://ok.example.com/app:1"
    refused = user.confined(push, "--preset", "docker-hub=ok.example.com", *others)
    assert refused.returncode == 1 and "not-a-pull" in refused.stderr
    assert only_read(front) and not (front.www / "docker").exists()
    succeed(user.confined(push, "-p", user.write(
        "p.yaml", "allow: [{host: '*.example.com', access: write}]")))
    succeed(user.confined("skopeo copy -q docker://ok.example.com/app:1 oci:pulled:1",
                          "--preset", "docker-hub=ok.example.com", *others))
    assert any(" 307 GET /v2/app/blobs" in line for line in front.log())
    assert len(set(os.listdir(user.folder / "pulled/blobs/sha256"))
               & set(os.listdir(user.folder / "local/blobs/sha256"))) >= 2


def test_curl_follows_a_signed_redirect_and_resumes(user, front):
    data = os.urandom(300_000)
    put(front, "file", data)
    front("location = /go { return 302 https://cdn.example.com/file?sig=$request_id; }")
    user.write("file", data[:1000])
    succeed(user.confined(f"curl -fsSL -C - -o file {URL}/go", *READ, "--read", "cdn.example.com"))
    assert (user.folder / "file").read_bytes() == data and " 206 GET /file?sig=" in front.log()[-1]


def test_java(anyone, front):
    put(front, "file", "hello")
    front()
    anyone.write("Fetch.java", f"""
        import java.net.http.*;
        class Fetch {{
            public static void main(String[] arguments) throws Exception {{
                var request = HttpRequest.newBuilder(java.net.URI.create("{URL}/file")).build();
                System.out.print(HttpClient.newHttpClient()
                    .send(request, HttpResponse.BodyHandlers.ofString()).body());
            }}
        }}""")
    result = anyone.confined("env -u JAVA_TOOL_OPTIONS java Fetch.java && java -version", *READ)
    assert succeed(result) == "hello" and " version " in result.stderr.split("\n")[0]
    anyone.write("bin/java", f'#!/bin/sh\nexec {shutil.which("java")} "$@"').chmod(0o755)
    shimmed = anyone.confined("java Fetch.java", *READ, "--env",
                              f"PATH={anyone.folder}/bin:/usr/bin:/bin")
    assert succeed(shimmed) == "hello" and "/dev/.egress/cacerts" in shimmed.stderr


def test_a_planted_java_hides_no_file(user):
    user.write("jdk/bin/java", "")
    user.write("jdk/lib/security/other", "")
    (user.folder / "jdk/lib/security/cacerts").symlink_to("/etc/os-release")
    assert "NAME=" in succeed(user.confined("cat /etc/os-release", *READ, "--env",
                                            f"JAVA_HOME={user.folder}/jdk"))


@pytest.mark.skipif(not os.path.exists("/etc/chromium"), reason="Chromium is not packaged here")
def test_chromium(user, front):
    put(front, "index.html", '<script src="https://cdn.example.com/a.js"></script>')
    put(front, "a.js", "document.write('made by ' + 'the script')")
    front()
    assert "made by the script" in succeed(user.confined(
        "chromium --headless --disable-gpu --no-first-run --disable-background-networking "
        f"--disable-component-update --dump-dom {URL}/", *READ, "--read", "cdn.example.com"))


def test_tunnels_still_verify_beside_an_inspected_rule(user, front):
    put(front, "file", "hello")
    front()
    assert succeed(user.confined(f"curl -fsS {URL}/file https://cdn.example.com/file", *READ,
                                 "--allow", "cdn.example.com")) == "hellohello"
