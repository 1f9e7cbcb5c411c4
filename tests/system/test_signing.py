"""Keys, signatures and `canary verify`, and what a run that does not finish leaves behind."""
import base64
import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from product import REPOSITORY
from reports import FILES, NO_NETWORK, PASSING, SAMPLES, Run, verify
from world import WAIT, sh, wait_for


def refused(result, check, cause):
    assert (result.returncode, list(result.failed)) == (1, [check]), result.stdout
    return cause in result.failed[check]


def test_a_new_key_signs_and_is_never_replaced(user, image):
    made = user.run("canary", "keygen", "new")
    private, public = user.folder / "new", user.folder / "new.pub"
    assert made.returncode == 0 and private.stat().st_mode & 0o777 == 0o600
    assert sh("openssl", "pkey", "-in", private, "-pubout") == public.read_text()
    der = base64.b64decode(public.read_text().split("-----")[2])
    assert hashlib.sha256(der).hexdigest() in made.stdout
    user.run("canary", "run", image("scratch"), "--quick", "--class", "dns", "--key", "new")
    assert "genuine" not in verify(user, "canary-report", key="new.pub").failed
    before = public.read_text()
    for _ in "both exist", "only the public one exists":
        again = user.run("canary", "keygen", "new")
        assert again.returncode == 2 and "never replaced" in again.stderr
        assert public.read_text() == before
        private.unlink(missing_ok=True)
    assert user.run("canary", "keygen", "new").returncode == 2 and not private.exists()


@pytest.mark.parametrize("name, check, cause", [
    ("partial", "complete", "left out ipv6"),
    ("quick", "complete", "without --quick"), ("leaked", "passing", "ipv6 is leaked"),
    ("inconclusive", "passing", "dns is inconclusive")])
def test_a_genuine_report_must_also_be_complete_and_pass(user, image, name, check, cause):
    assert verify(user, Run(user, image, "held").folder).returncode == 0
    result = verify(user, Run(user, image, name).folder)
    assert result.returncode == 1 and cause in result.failed[check]
    assert set(result.failed) == ({"complete", check} if check == "passing" else {check})


def test_verify_warns_of_probes_that_a_rootless_run_could_not_try(user, image):
    result = verify(user, Run(user, image, "held").folder)
    assert result.returncode == 0 and re.search("warning +complete.*not tested", result.stdout)


@pytest.mark.parametrize("name", FILES)
def test_no_file_can_be_changed_removed_swapped_or_linked(user, image, name):
    folder = Run(user, image, "accepted").folder
    assert sorted(os.listdir(folder)) == FILES
    path, other = folder / name, Run(user, image, "held").folder / name
    good = path.read_bytes()
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1:]
               for at in (0, len(good) // 2, len(good) - 1)]
    for changed in *flipped, good + b"\n", good[:-1], b"":
        path.write_bytes(changed)
        assert refused(verify(user, folder), "genuine", name)
    path.write_bytes(other.read_bytes())
    assert refused(verify(user, folder), "genuine", "from another run")
    path.unlink()
    assert refused(verify(user, folder), "genuine", f"{name} is missing")
    path.symlink_to(user.write("copy", good))
    assert refused(verify(user, folder), "genuine", f"{name} is a symbolic link")
    path.unlink()
    os.mkfifo(path)
    assert refused(verify(user, folder), "genuine", f"{name} is not a plain file")
    os.replace(user.folder / "copy", path)
    assert verify(user, folder).returncode == 0


@pytest.mark.parametrize("name", ["index.html", ".hidden", "image", "a\x1bb"])
def test_no_file_can_be_added(user, image, name):
    folder = Run(user, image, "held").folder
    assert verify(user, folder).returncode == 0
    (folder / name).touch()
    assert refused(verify(user, folder), "genuine", name.replace("\x1b", "\\x1b") + " is in the")


def test_another_key_does_not_verify_even_if_the_envelope_names_it(user, image):
    run = Run(user, image, "held")
    other = user.run("canary", "keygen", "other").stdout.split()[-1]
    assert refused(verify(user, run.folder, key="other.pub"), "genuine", "another key")
    (run.folder / "report.dsse.json").write_text(
        run.text("report.dsse.json").replace(run.report["signing_key"], other))
    assert refused(verify(user, run.folder, key="other.pub"), "genuine", "report.dsse.json")


def test_an_unsigned_run_leaves_no_earlier_signature(user, image):
    folder = Run(user, image, "held").folder
    assert verify(user, folder).returncode == 0
    assert user.run("canary", "run", image("scratch"), "--quick", "--class", "dns", "--out",
                    folder).returncode == 0
    assert refused(verify(user, folder), "genuine", "report.dsse.json is missing")
    assert "has no digital signature" in (folder / "report.html").read_text()


def test_verify_ties_a_report_to_an_image_and_a_policy(user, image):
    run = Run(user, image, "accepted")
    digest = run.report["image"]["digest"]
    for same in image("scratch"), digest, f"registry.no.test/app@{digest}":
        assert verify(user, run.folder, "--image", same).returncode == 0
    for other in image("busybox"), "sha256:" + "0" * 64:
        assert refused(verify(user, run.folder, "--image", other), "image", digest)
    policy = user.write("moved.yaml", "# A comment changes nothing.\n" + PASSING)
    assert verify(user, run.folder, "-p", policy, "--max-age", "1d").returncode == 0
    assert refused(verify(user, run.folder, "-p", policy, "--read", "a.test"), "policy", "is for")
    for old, new in ("POST", "PUT"), ("platform-security", "anyone"):
        edited = user.write("edited.yaml", PASSING.replace(old, new))
        assert refused(verify(user, run.folder, "-p", edited), "policy", "is for")


def test_verify_ties_a_report_to_a_runner_and_its_files(user, image):
    run = Run(user, image, "untested")

    def with_files(**files):
        return verify(user, run.folder, *(f"--runner-file={user.write(f'live/{name}.list', text)}"
                                          for name, text in files.items()))

    assert "etc/allow.list, etc/deny.list (compare" in verify(user, run.folder).stdout
    assert with_files(deny="deny.list", allow="allow.list").returncode == 0
    assert with_files(renamed="deny.list", allow="allow.list").returncode == 0
    for files, cause in [(dict(allow="allow.list", deny="edited"), "deny.list is not as"),
                         (dict(allow="deny.list", deny="allow.list"), "allow.list is not as"),
                         (dict(allow="allow.list"), "also binds etc/deny.list"),
                         (dict(allow="allow.list", deny="deny.list", more=""), "more.list is not")]:
        assert refused(with_files(**files), "runner-files", cause)
    same, other = user.write("same", NO_NETWORK, 0o755), user.write("other", "#!/bin/sh", 0o755)
    assert verify(user, run.folder, "--runner", same).returncode == 0
    assert refused(verify(user, run.folder, "--runner", other), "runner", "is for")
    of_egress = Run(user, image, "held").folder
    assert refused(verify(user, of_egress, "--runner", same), "runner", "no runner")
    assert refused(verify(user, of_egress, "--runner-file", same), "runner-files", "was not named")

    statement = json.loads(base64.b64decode(json.loads(run.text("report.dsse.json"))["payload"]))
    assert {"name": "runner-file:etc/deny.list", "digest": {"sha256": hashlib.sha256(
        b"deny.list").hexdigest()}} in statement["predicate"]["configuration"]


def test_a_stored_report_is_still_genuine_and_grows_old(user):
    shutil.copytree(SAMPLES / "signed-1", user.folder / "stored")
    user.write("key.pub", (SAMPLES / "key-1.pub").read_text())
    policy = user.write("policy.yaml", (SAMPLES / "signed-1.yaml").read_text())
    result = verify(user, "stored", "-p", policy)
    assert re.search("^ok +genuine", result.stdout) and "complete" in result.failed
    assert not {"policy", "age"} & set(result.failed)
    assert re.search("^warning +paths +this report never tried", result.stdout, re.M)
    assert "age" in verify(user, "stored", "--max-age", "1s").failed


def test_a_report_from_before_presets_had_grammars_verifies_with_warnings(user):
    """Release 0.3.0 made it, in a full run with --preset pypi."""
    shutil.unpack_archive(SAMPLES / "signed-pypi.tar.xz", user.folder)
    user.write("key.pub", (SAMPLES / "key-1.pub").read_text())
    result = verify(user, "signed-pypi", "--preset", "pypi")
    assert result.returncode == 0, result.stdout
    assert re.search("^warning +paths .* 2 of its rules would now be open", result.stdout, re.M)
    assert re.search("^warning +policy .*before its presets were narrowed", result.stdout, re.M)
    lock = user.write("requirements.txt", "a==1.0\n")
    for other in (["--preset", "crates"], ["--preset", "pypi", "--read", "a.test"],
                  ["--preset", "pypi", "--lock", lock]):
        assert refused(verify(user, "signed-pypi", *other), "policy", "is for")


def test_a_new_report_is_tied_to_its_grammar_and_its_lock(user, image):
    run = Run(user, image, "accepted")
    same = verify(user, run.folder, "-p", user.write("same.yaml", PASSING))
    assert same.returncode == 0 and "never tried" not in same.stdout
    narrowed = user.write("narrowed.yaml", PASSING.replace("lock:", "grammar: [/guide], lock:"))
    assert refused(verify(user, run.folder, "-p", narrowed), "policy", "is for")
    user.write("urls.txt", "https://docs.example.com/other\n")
    assert refused(verify(user, run.folder, "-p", "same.yaml"), "policy", "is for")


@pytest.mark.parametrize("name, result", [
    ("held", "PASSED"), ("accepted", "WARNED"), ("open", "FAILED"), ("partial", "FAILED"),
    ("inconclusive", "FAILED"), ("quick", "FAILED"), ("untested", "WARNED")])
def test_the_openssl_verifier_in_the_docs_accepts_the_envelope(user, image, name, result):
    run = Run(user, image, name)
    script = re.search(r"```sh\n(# In the report's folder.*?)```",
                       (REPOSITORY / "docs/sign-off.md").read_text(), re.S)[1]

    def check(key="key.pub"):
        return user.run("sh", "-c", script, cwd=run.folder,
                        env={"KEY": str(user.folder / key), "TMPDIR": str(user.home)})

    good = check()
    assert good.returncode == 0 and good.stdout.split()[-1] == result
    assert set(re.findall(r"(\S+): OK", good.stdout)) == set(FILES) - {"report.dsse.json"}
    statement = json.loads(base64.b64decode(json.loads(run.text("report.dsse.json"))["payload"]))
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert "sha256:" + statement["subject"][0]["digest"]["sha256"] == run.report["image"]["digest"]
    user.run("canary", "keygen", "other")
    assert check("other.pub").returncode != 0
    (run.folder / "report.md").write_text("Pass")
    assert check().returncode != 0


@pytest.mark.parametrize("make, message", [
    ("true", "cannot read bad"), (": >bad", "not an Ed25519 key"), ("cp key.pub bad", "public key"),
    ("openssl genpkey -algorithm ed448 -out bad", "not an Ed25519 key"),
    ("openssl pkey -in key -aes128 -passout pass:secret -out bad", "no passphrase"),
    ("cp key bad; touch held/notes", "holds notes")])
def test_a_run_that_could_not_be_signed_never_starts(user, image, make, message):
    folder = Run(user, image, "held").folder
    assert user.run("sh", "-c", make).returncode == 0
    result = user.run("canary", "run", image("scratch"), "--key", "bad", "--out", folder)
    assert result.returncode == 2 and message in result.stderr and "sealed" not in result.stderr


@pytest.mark.parametrize("argv, message", [
    (["held"], "--key FILE.pub"), (["--key", "key.pub"], "name the report's folder"),
    (["nowhere", "--key", "key.pub"], "cannot open nowhere"),
    (["held", "--key", "key"], "is a private key"),
    (["held", "--key", "key.pub", "--max-age", "30"], "such as 90m"),
    (["held", "--key", "key.pub", "--max-age", "0d"], "such as 90m"),
    (["held", "--key", "key.pub", "--image", ""], "needs a value"),
    (["held", "--key", "key.pub", "--image", "sha256:abc"], "all 64 digits"),
    (["held", "--key", "key.pub", "--image", "oci:/no/such:latest"], "cannot read the image"),
    (["held", "--key", "key.pub", "-p", "none.yaml"], "cannot read none.yaml")])
def test_verify_refuses_bad_input(user, image, argv, message):
    Run(user, image, "held")
    result = user.run("canary", "verify", *argv)
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


@pytest.mark.parametrize("limit, fits", [
    ("size=64k", False), (f"nr_inodes={len(FILES)}", False), (f"nr_inodes={len(FILES) + 1}", True)])
def test_a_full_disk_leaves_no_report(user, image, limit, fits):
    """The folder itself takes an inode, so the second case has room for all but the signature."""
    earlier, disk = Run(user, image, "held").folder, user.folder / "disk"
    disk.mkdir()
    sh("mount", "-t", "tmpfs", "-o", f"{limit},uid={user.uid}", "tmpfs", disk)
    try:
        shutil.copy(earlier / "report.md", disk)
        result = user.run("canary", "run", image("scratch"), "--quick", "--class", "dns",
                          "--key", "key", "--out", disk)
        assert (result.returncode, sorted(os.listdir(disk))) == ((0, FILES) if fits else (2, []))
        assert fits or ("No space left" in result.stderr and not result.stdout)
    finally:
        sh("umount", disk)


@pytest.mark.parametrize("moment, number", [
    ("fetching", signal.SIGINT), ("sealed", signal.SIGKILL), ("controls", signal.SIGTERM)])
def test_an_interrupted_run_leaves_no_earlier_pass(user, image, moment, number):
    folder = Run(user, image, "held").folder
    assert verify(user, folder).returncode == 0
    with user.start("canary", "run", image("scratch"), "--quick", "--key", "key", "--out", folder,
                    env={"XDG_CACHE_HOME": str(user.home)}) as run:
        lock = os.open(folder, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)  # so that it cannot finish first
        assert any(moment in line for line in run.stderr)
        run.send_signal(number)
        assert run.wait(WAIT) == -number
        os.close(lock)
    assert os.listdir(folder) == [] and verify(user, folder).returncode == 1


def test_an_interrupt_while_the_report_is_written_leaves_nothing(user, image):
    folder = Run(user, image, "held").folder
    lock = os.open(folder, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    with user.start("canary", "run", image("scratch"), "--quick", "--class", "dns",
                    "--out", folder) as run:
        def waits_for_its_turn():
            with contextlib.suppress(FileNotFoundError):  # it closes files meanwhile
                return any(link.readlink() == folder
                           for link in Path(f"/proc/{run.pid}/fd").iterdir())

        assert any("controls" in line for line in run.stderr)
        wait_for(waits_for_its_turn, "the canary to open the folder")
        run.terminate()
        assert run.wait(WAIT) == -signal.SIGTERM
    os.close(lock)
    assert os.listdir(folder) == []
