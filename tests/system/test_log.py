"""The audit log's chain, `egress log`, and `canary verify --log`."""
import hashlib
import json

import pytest

from product import REPOSITORY
from web import ask

SAMPLES = REPOSITORY / "tests/samples"


@pytest.fixture
def log(up, user, site):
    """Two sandboxes' records, interleaved in one file. The first has stopped."""
    path = user.base / "shared.jsonl"
    one, other = up(), up("allow: [other.example.com]")
    for sandbox, tenant in (one, "acme"), (other, "zeta"):
        policy = user.folder / f"{sandbox.name}.yaml"
        user.run("egress", "bind", sandbox.name, "-p", policy, "--tenant", tenant, "--log", path)
    for _ in range(3):
        one.query("no.test")
        other.query("ok.example.com")
    ask(one.connect())
    user.run("egress", "down", one.name)
    return path


def lines_of(path):
    return path.read_bytes().splitlines(keepends=True)


def verify(user, lines, *flags):
    return user.run("egress", "log", user.write("copy.jsonl", b"".join(lines)), "--verify", *flags)


def test_the_chain_is_as_documented(user, log):
    heads = {}
    for line in lines_of(log):
        record = json.loads(line)
        hashed = heads.get(record["chain"], "").encode() + line.rpartition(b',"hash":')[0]
        assert record["hash"] == hashlib.sha256(hashed).hexdigest()
        heads[record["chain"]] = record["hash"]
    result = user.run("egress", "log", log, "--verify")
    assert result.returncode == 0
    assert [line.split() for line in result.stdout.splitlines()[:2]] == [
        list(row) for row in zip(heads.values(), ["stopped", "unfinished"], ["box0", "box1"])]


def test_every_changed_byte_of_a_record_is_found(user, log):
    lines = lines_of(log)
    for number, step in (4, 1), (len(lines) - 1, 7):
        line = lines[number]
        for at in range(0, len(line) - 1, step):
            changed = line[:at] + bytes([line[at] ^ 1]) + line[at + 1:]
            result = verify(user, [*lines[:number], changed, *lines[number + 1:]])
            assert result.returncode == 1 and f"copy.jsonl:{number + 1}: " in result.stderr, changed


def without_hash(line):
    return json.dumps({key: value for key, value in json.loads(line).items()
                       if key not in ("chain", "sequence", "hash")}).encode() + b"\n"


@pytest.mark.parametrize("change, cause", [
    (lambda lines: lines[:4] + lines[5:], "records before it are missing"),
    (lambda lines: lines[1:], "first records are missing"),
    (lambda lines: lines[:5] + lines[4:], "repeated"),
    (lambda lines: lines + [without_hash(lines[4])], "have no hash"),
    (lambda lines: lines[:-1] + [lines[-1][:40]], "cut short"),
    (lambda lines: [], "empty")], ids=range(6))
def test_a_removed_or_added_record_is_found(user, log, change, cause):
    result = verify(user, change(lines_of(log)))
    assert (result.returncode, result.stdout) == (1, "") and cause in result.stderr


def test_a_kept_hash_shows_that_the_end_was_cut_off(user, log):
    lines = lines_of(log)
    kept = ["--expect", json.loads(lines[-1])["hash"]]
    assert verify(user, lines, *kept).returncode == verify(user, lines[:-1]).returncode == 0
    assert verify(user, lines[:-1], *kept).returncode == 1


def test_a_rotated_log_verifies_in_its_parts(user, log):
    lines = lines_of(log)
    parts = [user.write("old", b"".join(lines[:5])), user.write("new", b"".join(lines[5:]))]
    assert user.run("egress", "log", *parts, "--verify").returncode == 0
    assert "older file first" in user.run("egress", "log", parts[1], "--verify").stderr


def test_it_summarises_and_filters(user, log):
    def hosts(*flags):
        printed = user.run("egress", "log", log, "--records", *flags).stdout
        return [json.loads(line).get("host") for line in printed.splitlines()]

    rows = [line.split() for line in user.run("egress", "log", log).stdout.splitlines()]
    assert ["3", "deny", "dns", "no-rule", "no.test"] in rows
    assert ["1", "allow", "tcp", "allowed", "ok.example.com:80"] in rows
    assert hosts("--decision", "deny", "--tenant", "acme") == ["no.test"] * 3
    assert hosts("--host", "OK.example.com.", "--reason", "no-rule") == ["ok.example.com"] * 3
    first, last = (json.loads(lines_of(log)[at])["time"] for at in (0, -1))
    assert len(hosts("--since", first[:10], "--until", last[:16])) == len(lines_of(log))
    assert hosts("--since", "2999-01-01") == hosts("--until", "2000-01-01") == []


def test_a_logs_text_stays_text(user):
    path = user.write("log", json.dumps({
        "version": 1, "event": "decision", "time": "\x1b[2J", "host": "\x1b[31m\u202e"}))
    for flags in [], ["--records"]:
        printed = user.run("egress", "log", path, *flags).stdout
        assert "31m" in printed and "\x1b" not in printed and "\u202e" not in printed


@pytest.mark.parametrize("name, status", [("audit-1.jsonl", 1), ("audit-1-chained.jsonl", 0),
                                          ("audit-1-summary.jsonl", 0), ("audit-1-open.jsonl", 0)])
def test_stored_logs_open_whole(user, name, status):
    path = user.write(name, (SAMPLES / name).read_bytes())
    printed = user.run("egress", "log", path, "--records").stdout
    assert list(map(json.loads, printed.splitlines())) == list(map(json.loads, lines_of(path)))
    assert user.run("egress", "log", path, "--verify").returncode == status


@pytest.mark.parametrize("flags, message", [
    (["missing"], "cannot read"), (["--since", "yesterday"], "2027-01-31"),
    (["--decision", "denied"], "would-deny or error"), (["--expect", "x"], "--verify")])
def test_bad_input_names_the_remedy(user, flags, message):
    result = user.run("egress", "log", *flags)
    assert result.returncode == 2 and message in result.stderr


@pytest.mark.slow
def test_a_report_is_tied_to_the_policy_in_a_production_log(user, image):
    user.write("urls.txt", "https://a.test/file\n")
    policy = user.write("p.yaml", "allow: [{host: a.test, access: read, lock: [urls.txt], "
                        "credential: {file: %s}}]" % user.write("../home/key", "a-long-secret"))
    user.run("canary", "keygen", "signer")
    assert user.run("canary", "run", image("scratch"), "-p", policy, "--key", "signer",
                    "--watch", "1").returncode == 0

    def judge(*flags):
        result = user.run("canary", "verify", "canary-report", "--key", "signer.pub",
                          "--log", "log", *flags)
        return result.returncode, result.stdout

    user.run("egress", "up", "warm", "--log", "log")
    assert "no execution in it ran under" in judge()[1]
    user.run("egress", "bind", "warm", "-p", policy, "--tenant", "acme")
    assert judge()[0] == 0 and "have no stop" in judge()[1]
    user.run("egress", "down", "warm")
    user.confined("true", "-p", policy, "--tenant", "acme", "--log", "log")
    assert judge()[0] == 0 and "ok       log " in judge()[1]

    user.confined("curl http://no.test", "-p", policy, "--ask", "true", "--log", "asked")
    assert "was approved" in user.run("canary", "verify", "canary-report", "--key", "signer.pub",
                                      "--log", "asked").stdout

    user.confined("true", "-p", policy, "--allow", "no.test", "--log", "log")
    assert judge()[0] == 1 and "ran under another policy" in judge()[1]
    assert judge("--tenant", "acme")[0] == 0
    user.write("log", (user.folder / "log").read_text().replace('"rules":2', '"rules":1'))
    assert judge("--tenant", "acme")[0] == 1
