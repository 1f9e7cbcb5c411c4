"""A secret that a command mints for one execution, and a file that is read again."""
import json
import os
import signal
from pathlib import Path

import pytest

from product import processes
from web import ask
from world import WAIT, wait_for

RULE = "allow: [{host: ok.example.com, access: write, credential: {%s}}]"
FETCH = "curl -s https://ok.example.com/"


class Issuer:
    """Keeps a file for each token that is valid. The site takes only those."""

    def __init__(self, user, site):
        self.folder = user.base / "issuer"
        self.mint = user.write("../issuer/mint", f"""#!/bin/sh
            cd {self.folder}
            [ ! -e broken ] || {{ echo "the vault is sealed, key AbC123dEf456GhI789" >&2; exit 1; }}
            token=tok-$(od -An -N12 -tx1 /dev/urandom | tr -d ' ')
            echo "$EGRESS_TENANT $EGRESS_JOB $PATH" >$token
            echo $token >>minted
            echo $token""", 0o755)
        self.revoke = user.write("../issuer/revoke", f"#!/bin/sh\nxargs -I@ rm {self.folder}/@\n",
                                 0o755)
        site.routes[None] = lambda handler: handler.reply(
            handler.headers["Authorization"].encode(),
            200 if handler.headers["Authorization"] in self.valid() else 401)

    def policy(self, ttl="10m"):
        return RULE % f"command: [{self.mint}], revoke: [{self.revoke}], ttl: {ttl}"

    def minted(self):
        return (self.folder / "minted").read_text().split()

    def valid(self):
        return [path.name for path in self.folder.glob("tok-*")]


@pytest.fixture
def issuer(user, secure_site):
    return Issuer(user, secure_site)


def named(name):
    return [pid for pid in processes() if Path(f"/proc/{pid}/comm").read_text() == name + "\n"]


def test_each_execution_gets_a_token_that_is_nowhere_else(user, issuer, secure_site):
    flags = "-p", user.write("p.yaml", issuer.policy()), "--log", "log"
    for count in 1, 2:
        result = user.confined(f"{FETCH}; cat /proc/*/environ /proc/*/cmdline log", *flags)
        assert result.stdout.startswith("*" * 28) and issuer.valid() == []
        assert [r.headers["Authorization"] for r in secure_site.requests] == issuer.minted()
        assert len(issuer.minted()) == count
        assert issuer.minted()[-1] not in result.stdout + result.stderr
    assert "tok-" not in (user.folder / "log").read_text()


@pytest.mark.parametrize("victim, how", [
    ("group", signal.SIGINT), ("egress", signal.SIGKILL), ("group", signal.SIGKILL),
    ("egress-proxy", signal.SIGKILL), ("sleep", signal.SIGKILL)])
def test_the_token_is_revoked_however_the_run_ends(user, issuer, victim, how):
    before = processes()
    with user.start("egress", "run", "-p", user.write("p.yaml", issuer.policy()), "--", "sh", "-c",
                    f"{FETCH} -fo /dev/null && echo ready && exec sleep 60") as run:
        assert run.stdout.readline() == "ready\n"
        (token,) = issuer.valid()
        assert not any(token in Path(f"/proc/{pid}/{name}").read_text()
                       for pid in processes() - before for name in ("cmdline", "environ"))
        if victim == "group":
            os.killpg(run.pid, how)
        else:
            os.kill(run.pid if victim == "egress" else wait_for(
                lambda: set(named(victim)) - before, victim).pop(), how)
        wait_for(lambda: not issuer.valid(), "the token to be revoked")
        if victim == "egress-proxy":
            os.killpg(run.pid, signal.SIGKILL)
        run.wait(WAIT)
    wait_for(lambda: processes() <= before, "the minter to end")


def test_bind_and_down_revoke_and_the_command_learns_the_tenant(user, up, issuer):
    sandbox = up(issuer.policy(), "--tenant", "acme", "--job", "1")
    (first,) = issuer.valid()
    assert (issuer.folder / first).read_text().split()[:2] == ["acme", "1"]
    sandbox.bind(issuer.policy(), "--tenant", "bolt", "--job", "2")
    (second,) = issuer.valid()
    assert (issuer.folder / second).read_text().split()[:2] == ["bolt", "2"]
    sandbox.reload(issuer.policy())
    assert ask(sandbox.secure()).status == 200
    assert all((issuer.folder / one).read_text().startswith("bolt 2") for one in issuer.valid())
    assert user.run("egress", "down", sandbox.name).returncode == 0 and issuer.valid() == []


def test_renewal_cuts_no_connection_and_a_failure_gives_its_cause(up, issuer, secure_site):
    sandbox = up(issuer.policy("2s"))
    connection = sandbox.secure()

    def tokens_seen():
        assert ask(connection).status in (200, 502)
        return len({request.headers["Authorization"] for request in secure_site.requests})

    wait_for(lambda: tokens_seen() >= 2, "a renewal")
    assert secure_site.server.accepted == 1
    (issuer.folder / "broken").touch()
    wait_for(lambda: b"the vault is sealed" in ask(sandbox.secure()).body, "the ttl to end")
    sent, failed = len(secure_site.requests), ask(sandbox.secure())
    assert (failed.status, failed.headers["Egress-Reason"]) == (502, "credential-failed")
    assert len(secure_site.requests) == sent
    assert "AbC123" not in failed.body.decode() + sandbox.log.read_text()
    (issuer.folder / "broken").unlink()
    wait_for(lambda: ask(sandbox.secure()).status == 200, "minting to work again")
    sandbox.down()
    assert len(issuer.minted()) >= 3 and issuer.valid() == []


def test_nothing_starts_if_the_first_token_cannot_be_minted(user, issuer):
    (issuer.folder / "broken").touch()
    result = user.confined("echo ran", "-p", user.write("p.yaml", issuer.policy()))
    assert (result.returncode, result.stdout) == (125, "") and "vault is sealed" in result.stderr


def test_a_command_that_fails_shows_no_key_and_what_it_printed_is_revoked(user, issuer):
    issuer.mint.write_text(issuer.mint.read_text() + "\nset -x; false -u bot:Passw0rd $MY_KEY")
    result = user.confined("true", "-p", user.write("p.yaml", issuer.policy()),
                           env={"MY_KEY": "hunter"})
    assert result.returncode == 125 and "false -u bot:******** ******" in result.stderr
    wait_for(lambda: issuer.minted() and not issuer.valid(), "the token to be revoked")


def test_a_token_that_is_not_revoked_is_reported(user, issuer):
    issuer.revoke.write_text("#!/bin/sh\necho no such token >&2; exit 1")
    result = user.confined("true", "-p", user.write("p.yaml", issuer.policy()))
    assert "was not revoked" in result.stderr and "no such token" in result.stderr


@pytest.mark.parametrize("words", [
    "./mint", "sh, {folder}/mint", "cat, --, {folder}/token", "sh, -c, '~/../project/mint'"])
def test_the_workload_cannot_change_what_is_run_for_it(user, words):
    user.write("mint", "#!/bin/sh\necho token", 0o755)
    policy = user.write("p.yaml", RULE % f"command: [{words.format(folder=user.folder)}]")
    result = user.confined("echo ran", "-p", policy)
    assert (result.returncode, result.stdout) == (125, "")
    assert "credential's program or argument" in result.stderr


def test_the_commands_path_leaves_out_the_workloads_folders(user, issuer):
    issuer.revoke.write_text("#!/bin/sh\n")
    path = user.environment["PATH"]
    assert user.confined("true", "-p", user.write("p.yaml", issuer.policy()),
                         env={"PATH": f"{user.folder}/bin:{path}"}).returncode == 0
    assert (issuer.folder / issuer.valid()[0]).read_text().strip() == path


def test_check_and_explain_mint_nothing(user, issuer):
    policy = user.write("p.yaml", issuer.policy())
    assert user.run("egress", "check", policy).returncode == 0
    assert user.run("egress", "explain", "-p", policy, "https://ok.example.com/").returncode == 0
    assert issuer.valid() == []


def test_a_file_is_read_again_when_it_changes(user, up, secure_site):
    secure_site.routes["/"] = lambda handler: handler.reply(b"first-secret second-secret")
    path = user.write("../keys/key", "first-secret\n")
    connection = up(RULE % f"file: {path}").secure()

    def sent():
        sent.body = ask(connection).body
        return secure_site.requests[-1].headers["Authorization"]

    assert sent() == "first-secret"
    user.write("../keys/new", "second-secret\r\n").rename(path)
    wait_for(lambda: sent() == "second-secret", "the renamed file")
    assert b"secret" not in sent.body
    path.unlink()
    assert sent() == "second-secret"
    path.symlink_to(user.write("../elsewhere/key", "third-secret"))
    wait_for(lambda: sent() == "third-secret", "the link")


SECRET = "12:sec/ret+0123"


@pytest.mark.parametrize("keys, asked, path, header", [
    ("basic: bot", "/", "/", "Basic Ym90OjEyOnNlYy9yZXQrMDEyMw=="),
    ("query: key", "/a?b=1&key=MINE", "/a?key=12%3Asec%2Fret%2B0123&b=1", None),
    ("path: /bot", "/botMINE/send?a", "/bot12:sec%2Fret%2B0123/send?a", None),
    ("path: /bot", "/store/botMINE", "/store/botMINE", None)])
def test_the_secret_goes_to_its_one_place(up, secure_site, keys, asked, path, header):
    secure_site.routes[None] = lambda h: h.reply(f"{h.path} {h.headers['Authorization']}".encode())
    sandbox = up(RULE % f"env: KEY, {keys}", env={"KEY": SECRET})
    echoed = ask(sandbox.secure(), asked).body
    (request,) = secure_site.requests
    assert (request.path, request.headers["Authorization"]) == (path, header)
    assert b"0123" not in echoed and b"Ym90OjEy" not in echoed
    assert "ret" not in json.dumps([record.get("request") for record in sandbox.records()])


def test_the_segment_that_the_secret_replaces_cannot_avoid_deny(up, secure_site):
    sandbox = up(RULE % "env: KEY, path: /bot" + "\ndeny: [{host: ok.example.com, paths: "
                 "[/botegress-placeholder/delete]}]", env={"KEY": SECRET})
    assert [ask(sandbox.secure(), f"/botx/{verb}").status for verb in ("delete", "a")] == [403, 200]
    assert not secure_site.saw("delete")


def test_a_placeholder_has_the_shape_that_the_policy_gives(up):
    policy = RULE % "env: KEY, placeholder: sk-none, variable: OTHER_KEY"
    inside = up(policy, env={"KEY": SECRET}).info["env"]
    assert inside["KEY"] == inside["OTHER_KEY"] == "sk-none"


def test_only_a_token_that_the_secret_bought_takes_its_place(up, secure_site):
    secure_site.routes["/token"] = lambda h: h.reply(b'{"access_token": "bought", "a": "echoed"}')
    secure_site.routes["/other"] = lambda h: h.reply(b'{"access_token": "planted"}')
    connection = up("""allow:
      - {host: ok.example.com, access: write, credential: {env: KEY, issues: [/token]}}
      - {host: ok.example.com, access: read, paths: [/public]}
      - {host: ok.example.com, access: read, paths: [/b], credential: {env: B, issues: [/b/t]}}""",
                    env={"KEY": SECRET, "B": "secret-of-b"}).secure()

    def sent(token, path="/"):
        ask(connection, path, Authorization=f"Bearer {token}")
        return secure_site.requests[-1].headers["Authorization"]

    assert sent("bought") == sent("x", "/token") == sent("x", "/other") == SECRET
    assert [sent("bought", path) for path in ("/", "/public", "/b")] == [
        "Bearer bought", None, "secret-of-b"]
    assert sent("planted") == sent("echoed") == sent("bought", "/token") == SECRET
