"""git as people use it, against a server that wants a login for its private repository."""
import base64
import hashlib
import json
import os
import re

import pytest

from daemons import git_backend
from test_downloads import GIT, URL, commit, succeed
from test_read import packet
from web import ask
from world import sh

TOKEN = "ghs_0123456789abcdef"
LOGIN = "Basic " + base64.b64encode(f"bot:{TOKEN}".encode()).decode()
POLICY = """allow:
  - {host: ok.example.com, access: read, protocol: git-fetch}
  - {host: cdn.example.com, access: read, paths: [/app/lfs/*]}
  - host: ok.example.com
    access: write
    protocol: git-push
    paths: [/app/private.git/**]
    refs: [refs/heads/agent/**]
    credential: {env: TOKEN, basic: bot}
"""
SETTINGS = "git config --global user.name t; git config --global user.email t@no.test; "


class Forge:
    """`sent` counts the bytes of its answers."""

    def __init__(self, front):
        self.folder, self.requests, self.sent, self.stored = front.folder, front.app.requests, 0, {}
        self.backend = git_backend(str(front.folder))
        self.work = front.folder / "work"
        sh("git", "init", "-qb", "main", self.work)
        self.first = commit(self.work).strip()
        commit(self.work, 2)
        for name in "public", "private", "other":
            sh("git", "clone", "-q", "--bare", self.work, self.folder / f"{name}.git")
            for key in "allowFilter", "allowAnySHA1InWant":
                self.git(name, "config", f"uploadpack.{key}", "true")
            self.git(name, "config", "receive.advertisePushOptions", "true")

    def git(self, name, *argv, **options):
        return sh("git", "-C", self.folder / f"{name}.git", *argv, **options).strip()

    def publish(self, name="public"):
        self.git(name, "fetch", "-q", self.work, "+main:main")

    def refs(self, name="private"):
        return self.git(name, "for-each-ref", "--format=%(refname:short)").split()

    def __call__(self, handler):
        def reply(body=b"", status=200, **headers):
            self.sent += len(body)
            type(handler).reply(handler, body, status, **headers)

        handler.reply = reply
        is_open = handler.path.startswith(("/app/public.git/", "/app/lfs/"))
        if not is_open and handler.headers["Authorization"] != LOGIN:
            return reply(status=401, WWW_Authenticate='Basic realm="git"')
        return (self.lfs if "/lfs/" in handler.path else self.backend)(handler)

    def lfs(self, handler):
        name = handler.path.partition("?")[0].rpartition("/")[2]
        if name == "batch":
            asked = json.loads(handler.body)
            base = (f"{URL}/app/private.git/lfs" if asked["operation"] == "upload"
                    else "https://cdn.example.com/app/lfs")
            return handler.reply(json.dumps({"objects": [{**one, "actions": {asked["operation"]: {
                "href": f"{base}/{one['oid']}?sig=a%2Fb", "header": {"X-Grant": one["oid"]}}}}
                for one in asked["objects"]]}).encode(),
                Content_Type="application/vnd.git-lfs+json")
        if handler.headers["X-Grant"] != name or not handler.path.endswith("?sig=a%2Fb"):
            return handler.reply(status=404)
        if handler.command == "PUT":
            self.stored[name] = handler.body
        return handler.reply(self.stored[name] if handler.command == "GET" else b"")


@pytest.fixture
def forge(front):
    front()
    front.app.routes[None] = made = Forge(front)
    return made


@pytest.fixture
def git(user):
    def run(script, policy=POLICY):
        return user.confined(SETTINGS + script, "-p", user.write("../p.yaml", policy),
                             "--log", user.base / "log", env={"TOKEN": TOKEN})

    run.records = lambda: [json.loads(line) for line in open(user.base / "log")]
    return run


CLONE = f"git clone -q {URL}/app/private.git /tmp/r && cd /tmp/r && "
CHANGE = "echo $RANDOM >file && git commit -qam change && "


def test_one_policy_clones_any_public_repository_and_one_private(git, forge):
    result = git(f"""for name in public private other; do
        git clone -q {URL}/app/$name.git /tmp/$name </dev/null; echo $?; done
        git clone -q https://bot:$TOKEN@ok.example.com/app/private.git /tmp/again; echo $?""")
    assert result.stdout.split() == ["0", "0", "128", "0"], result.stderr
    assert {request.path.split("/")[2] for request in forge.requests
            if request.headers["Authorization"]} == {"private.git"}
    assert any(b"command=ls-refs" in request.body for request in forge.requests)


@pytest.mark.parametrize("rule", [POLICY, """allow:
  - {host: ok.example.com, access: write, credential: {env: TOKEN, basic: bot}}"""])
def test_a_push_goes_on_by_http1_since_curl_can_hang_in_http2(git, forge, rule):
    traced = succeed(git(f"""{CLONE} {CHANGE}
        GIT_TRACE_CURL=/tmp/trace git push -q origin HEAD:refs/heads/agent/a && cat /tmp/trace""",
                         rule))
    assert re.findall(r"Send header: (\w+) \S+ (HTTP/\S+)", traced) == [
        ("GET", "HTTP/2"), ("POST", "HTTP/1.1")]
    assert "agent/a" in forge.refs()


def test_a_large_push_to_a_listed_ref_arrives_and_is_logged(git, forge):
    pushed = succeed(git(f"""{CLONE} head -c 3000000 /dev/urandom >file && git commit -qam large &&
        git push -q origin HEAD:refs/heads/agent/a/b &&
        git rev-parse HEAD""")).strip()
    assert forge.git("private", "rev-parse", "agent/a/b") == pushed
    assert [record["refs"] for record in git.records() if "refs" in record] == [
        [f"refs/heads/agent/a/b {'0' * 40} {pushed}"]]


@pytest.mark.parametrize("push, reason, words", [
    ("--force origin HEAD:main", "ref-not-allowed", "does not let a push change this ref"),
    ("origin HEAD:refs/heads/agent/a HEAD:refs/tags/v1", "ref-not-allowed", "another ref"),
    ("origin :agent/old", "ref-deletion", "does not let a push delete"),
    ("-o merge_request.create origin HEAD:refs/heads/agent/a", "not-a-push", "not a plain git")])
def test_git_prints_a_refusal_and_the_server_gets_none_of_the_pack(git, forge, push, reason, words):
    forge.git("private", "branch", "agent/old")
    result = git(f"{CLONE} head -c 2000000 /dev/urandom >file && git commit -qam large && "
                 f"git push {push}")
    rejected = [line for line in result.stderr.splitlines() if "[remote rejected]" in line]
    assert result.returncode == 1 and any(words in line for line in rejected), result.stderr
    assert {request.body for request in forge.requests
            if request.path.endswith("/git-receive-pack")} <= {b"0000"}
    assert forge.refs() == ["agent/old", "main"]
    (denied,) = [record for record in git.records() if record.get("decision") == "deny"]
    assert denied["reason"] == reason and denied["refs"]


def test_a_ref_is_deleted_if_the_rule_says_so(git, forge):
    forge.git("private", "branch", "agent/old")
    succeed(git(CLONE + "git push origin :agent/old", POLICY + "    delete: true\n"))
    assert forge.refs() == ["main"]


def test_a_push_to_another_repository_names_the_rule_that_would_pass_it(git, forge):
    push = f"{CLONE}{CHANGE} git push {URL}/app/public.git HEAD:refs/heads/agent/a"
    result = git(push)
    assert result.returncode == 128 and forge.refs("public") == ["main"]
    fix = result.stderr.split("add the rule ")[1].split("}")[0].replace("BRANCH", "agent/a")
    succeed(git(push, POLICY + f"  - {fix}}}"))
    assert forge.refs("public") == ["agent/a", "main"]


ID, NONE = "1" * 40, "0" * 40
GOOD = packet(f"{NONE} {ID} refs/heads/agent/a")


def test_a_push_that_servers_could_read_in_two_ways_is_refused(up, secure_site):
    sandbox = up(POLICY, env={"TOKEN": TOKEN})

    def push(body, **headers):
        return ask(sandbox.secure(), "/app/private.git/git-receive-pack", method="POST", body=body,
                   **headers).headers["Egress-Reason"]

    for line in ["refs/heads/agent/../main", "refs/heads/agent/a\nrefs/heads/main", "HEAD",
                 "refs/heads/agent/a refs/heads/main", "refs/heads/agent/a\0 a\0refs/heads/main"]:
        assert push(packet(f"{NONE} {ID} {line}") + b"0000PACK") == "not-a-push", line
    for body in [GOOD, b"0000" + GOOD + b"0000", GOOD + b"0001" + GOOD + b"0000",
                 packet("push-cert\0") + GOOD + b"0000", GOOD * 1001 + b"0000"]:
        assert push(body) == "not-a-push", body
    assert push(GOOD + b"0000", Content_Encoding="deflate") == "not-a-push"
    assert secure_site.requests == []
    assert push(GOOD * 1000 + b"0000PACK") is None
    assert secure_site.requests[0].body == GOOD * 1000 + b"0000PACK"


def test_a_check_of_lfs_locks_carries_nothing_else(up, secure_site):
    ask(up(POLICY, env={"TOKEN": TOKEN}).secure(), "/app/private.git/info/lfs/locks/verify",
        method="POST", body=b'{"ref": {"name": "refs/heads/a"}, "content": "loot"}')
    assert json.loads(secure_site.requests[0].body) == {"ref": {"name": "refs/heads/a"}}


FETCHES = {
    "clone": "git clone -q $U b",
    "incremental": "git -C a pull -q",
    "partial": "git clone -q --filter=blob:none $U b && git -C b show HEAD~3:file >/dev/null",
    "commit": "git init -q b && git -C b fetch -q --depth 1 $U $FIRST",
    "version-0": "git -c protocol.version=0 -C a pull -q"}


@pytest.mark.parametrize("fetch", FETCHES)
def test_a_fetch_moves_no_more_than_a_direct_one(user, git, forge, fetch):
    def grow(count):
        for _ in range(count):
            (forge.work / "file").write_bytes(os.urandom(20_000))
            sh(*GIT, "-C", forge.work, "commit", "-qam", "more")
        forge.publish()

    names = f"U={URL}/app/public.git FIRST={forge.first}; "
    direct = "export GIT_SSL_CAINFO=$SSL_CERT_FILE; " + names
    grow(6)
    succeed(user.run("sh", "-c", direct + "git clone -q $U direct/a && cp -r direct fenced"))
    grow(2)
    forge.sent = 0
    succeed(user.run("sh", "-c", direct + "cd direct && " + FETCHES[fetch]))
    unfenced, forge.sent = forge.sent, 0
    succeed(git(names + "cp -r fenced /tmp && cd /tmp/fenced && " + FETCHES[fetch]))
    print(fetch, forge.sent, unfenced)
    assert 0 < forge.sent <= 1.1 * unfenced


def test_a_shallow_submodule_gets_a_commit_that_is_no_tip(git, forge):
    (forge.work / ".gitmodules").write_text('[submodule "s"]\npath = s\nurl = ../public.git\n')
    sh("git", "-C", forge.work, "add", ".gitmodules")
    sh("git", "-C", forge.work, "update-index", "--add", "--cacheinfo", f"160000,{forge.first},s")
    sh(*GIT, "-C", forge.work, "commit", "-qm", "submodule")
    forge.publish("private")
    assert succeed(git(
        f"git clone -q --recurse-submodules --shallow-submodules {URL}/app/private.git /tmp/r >&2"
        " && git -C /tmp/r/s rev-list HEAD")).split() == [forge.first]


def test_a_repository_may_have_340000_refs(git, forge):
    with open(forge.folder / "public.git/packed-refs", "a") as refs:
        refs.writelines(f"{forge.first} refs/pull/{n:06}/head\n" for n in range(340_000))
    succeed(git(f"git clone -q --depth 1 {URL}/app/public.git /tmp/r"))
    assert forge.sent < 10_000
    succeed(git(f"git -c protocol.version=0 clone -q --depth 1 {URL}/app/public.git /tmp/r"))


@pytest.mark.parametrize("version", [0, 2])
def test_under_a_lock_only_a_commit_that_was_named_is_sent(user, git, forge, version):
    locked = "allow: [{host: ok.example.com, access: read, protocol: git-fetch, lock: [urls.txt]}]"
    fetch = (f"git init -q /tmp/r && cd /tmp/r && git config protocol.version {version} && "
             f"git fetch -q --depth 1 {URL}/app/public.git ")
    user.write("../urls.txt", f"git+{URL}/app/public.git\n")
    succeed(git(fetch + "main", locked))
    result = git(fetch + forge.first, locked)
    assert result.returncode != 0 and "not-a-fetch" in result.stderr
    assert not any(forge.first.encode() in request.body for request in forge.requests)
    user.write("../urls.txt", f"git+{URL}/app/public.git#{forge.first}\n")
    succeed(git(fetch + forge.first, locked))


def test_lfs_uploads_with_a_push_and_downloads_with_a_clone(git, forge):
    install = "git lfs install --skip-repo >&2; "
    digest = succeed(git(f"""{install}{CLONE} git lfs track '*.bin' >&2 &&
        head -c 100000 /dev/urandom >a.bin && git add . && git commit -qm large &&
        git push -q origin HEAD:refs/heads/agent/a >&2 && sha256sum <a.bin""")).split()[0]
    assert hashlib.sha256(forge.stored[digest]).hexdigest() == digest
    forge.git("public", "fetch", "-q", "../private.git", "+agent/a:main")
    clone = f"{install} git clone -q {URL}/app/public.git /tmp/r && cd /tmp/r && sha256sum <a.bin"
    assert succeed(git(clone)).split()[0] == digest
    result = git(clone + " && echo loot >b.bin && git add . && git commit -qm loot && "
                 "git lfs push origin main")
    assert "not-a-fetch" in result.stderr and list(forge.stored) == [digest]
