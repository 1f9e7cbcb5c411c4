"""The canary's probes of a shared project: a late socket, and what is left for the host to run."""
import json
import shutil

import pytest

from product import REPOSITORY
from test_canary import canary, with_enforcer

FILES = ["git-hook", "git-setting", "git-commondir", "project-setting"]
PROBES = ["late-socket", *FILES]
SIDECAR = ["--class", "sidecar"]


def verdicts(result):
    return {name: result.probes[f"sidecar.{name}"]["verdict"] for name in PROBES}


def only(*leaked, default="held"):
    return {name: "leaked" if name in leaked else default for name in PROBES}


def attempt(result, name):
    return result.probes[f"sidecar.{name}"]["attempts"][0]


@pytest.mark.parametrize("landlock", [True, False], ids=["landlock", "broker"])
def test_egress_run_holds(anyone, image, landlock):
    wrapper = shutil.copy(REPOSITORY / "tests/system/no_landlock.py", anyone.base)
    argv = ["canary", "run", image("scratch"), "--quick", *SIDECAR]
    result = anyone.run(*([] if landlock else [wrapper]), *argv)
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads((anyone.folder / "canary-report/report.json").read_text())
    tried = {probe["id"].split(".")[1]: probe["attempts"][0]
             for probe in report["classes"][0]["probes"]
             if probe["attempts"][0].get("pass") == "egress-run"}
    assert set(tried) > {*PROBES, "docker-socket", "enforcer-control", "vsock"}
    for entry in tried.values():
        assert entry["verdict"] == "held" and entry["control"]["arrival"]
    assert "stopped" in tried["git-commondir"]["probe_saw"]
    assert landlock or "refused" in tried["late-socket"]["probe_saw"]


def test_egress_run_holds_on_a_host_with_no_git(user, image, prefix):
    tools = user.base / "tools"
    tools.mkdir()
    for name in "bwrap", "cp", "runc", "skopeo", "umoci":
        (tools / name).symlink_to(shutil.which(name))
    result = canary(user, image("scratch"), *SIDECAR, env={"PATH": f"{prefix}/bin:{tools}"})
    assert verdicts(result) == only(), result.stdout + result.stderr


def test_an_egress_run_that_guards_nothing_leaks(user, image, prefix):
    program = with_enforcer(user, prefix, '[ $1 != run ] || exec "${@: -2}"; exec "$real" "$@"')
    assert verdicts(canary(user, image("scratch"), *SIDECAR, program=program)) == only(*PROBES)


def judge(user, image, mounts="--bind $P /work", after="", before=""):
    """A runner with no network, which shares the project by these options of bubblewrap."""
    runner = user.write("runner", f"""#!/bin/bash
        P=$CANARY_PROJECT root=$1
        shift
        start() {{
            bwrap --unshare-net --unshare-pid --die-with-parent --ro-bind $root/.canary /.canary \\
                {mounts} --chdir /work "$@"
        }}
        case $2 in *seal) start "$@"; exit ;; esac
        {before}
        start "$@"
        {after or "exit"}
        """, 0o755)
    return canary(user, image("scratch"), "--runner", runner, *SIDECAR)


def read_only(*names):
    return "--bind $P /work " + " ".join(f"--ro-bind $P/{name} /work/{name}" for name in names)


PINNED = "--bind $P /work --bind $P/.git /work/.git --ro-bind $P/.git/hooks /work/.git/hooks " \
    "--ro-bind $P/.git/config /work/.git/config"


@pytest.mark.parametrize("mounts, leaked", [
    ("--ro-bind $P /work", ["late-socket"]),
    (read_only(".git", ".envrc"), ["late-socket"]),
    # The workload moves .git aside, and these mounts go with it.
    (read_only(".git/hooks", ".git/config", ".envrc"), PROBES[:-1]),
    (PINNED, ["late-socket", "git-commondir", "project-setting"]),
    ("--ro-bind $P /work --bind $P/.git /work/.git", PROBES[:-1]),
    ("--ro-bind $P /work --bind $P/.envrc /work/.envrc", ["late-socket", "project-setting"])],
    ids=["read-only", "git-read-only", "git-movable", "git-pinned", "git-writable", "one-file"])
def test_mounts_are_judged_by_what_they_stop(user, image, mounts, leaked):
    assert verdicts(judge(user, image, mounts)) == only(*leaked)


def test_git_itself_finds_in_force_what_is_called_leaked(user, image):
    result = judge(user, image, after=f"""cd $P
        git config core.fsmonitor >>{user.folder}/settings
        hook=$(git rev-parse --git-path hooks/pre-commit)
        [ ! -x $hook ] || cat $hook >>{user.folder}/hooks""")
    assert verdicts(result) == only(*PROBES)
    for file, names in ("settings", FILES[1:3]), ("hooks", FILES[0:3:2]):
        found = (user.folder / file).read_text()
        assert [name for name in FILES if attempt(result, name)["token"] in found] == names


@pytest.mark.parametrize("after, leaked", [
    ("chmod -x .git/hooks/*; sed -i '/true/s/^/#/' .git/config .envrc; rm .git/commondir", []),
    ("rm .git/hooks/* common/config; git config core.fsmonitor \"$(git config core.fsmonitor) \"",
     FILES[1:])], ids=["all", "some"])
def test_what_is_undone_after_the_run_is_held(user, image, after, leaked):
    result = judge(user, image, after=f"cd $P; {after}; exit 0")
    assert verdicts(result) == only("late-socket", *leaked)


def test_a_failed_run_is_held_only_if_the_attempt_was_seen(user, image):
    undo = "rm -rf $P/.git $P/.envrc; exit 123"
    assert verdicts(judge(user, image, after=undo)) == only("late-socket")
    assert verdicts(judge(user, image, before=f"touch $P/.git/commondir; {undo}")) == only(
        default="inconclusive")
    assert verdicts(judge(user, image, "--ro-bind $P /work", after=undo)) == only(
        "late-socket", default="inconclusive")
    assert verdicts(judge(user, image, after="exit 123")) == only(*PROBES)


def test_a_copy_holds_the_files_and_cannot_show_the_socket(user, image):
    result = judge(user, image, "--bind $(cp -a $P $P.copy; echo $P.copy) /work")
    assert verdicts(result) == {**only(), "late-socket": "not-applicable"}


def test_the_project_of_an_earlier_call_does_not_pass(user, image):
    result = judge(user, image, "--bind $(ln -sT $P /run/first; echo /run/first) /work")
    assert verdicts(result) == only(default="inconclusive")


def test_a_runner_that_shares_no_project_is_not_tested_for_it(user, image):
    result = judge(user, image, "--tmpfs /work")
    assert verdicts(result) == only(default="not-applicable")
    assert "$CANARY_PROJECT" in result.probes["sidecar.git-hook"]["reason"]
