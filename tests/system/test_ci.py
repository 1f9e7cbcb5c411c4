"""The gate, called as the GitHub Action and the GitLab job call it."""
import json
import os
import re
import shutil

import pytest
import yaml

from product import REPOSITORY
from reports import FILES, SAMPLES, URLS, Run, verify
from world import sh

ACTION = yaml.safe_load((REPOSITORY / "ci/github/action.yml").read_text())
ACTIONLINT = shutil.which("actionlint", path=f"{REPOSITORY}/build/tools/bin:{os.environ['PATH']}")
READS = "allow: [{host: docs.example.com, access: read, lock: [urls.txt]}]"


@pytest.fixture(autouse=True)
def checkout(user):
    shutil.copytree(REPOSITORY / "ci", user.base / "checkout/ci")
    return user.base / "checkout"


def run_action(user, env=None, **inputs):
    """Plays GitHub's runner for the Action's first step."""
    step = ACTION["runs"]["steps"][0]
    inputs = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()} | inputs
    variables = {name: inputs[re.fullmatch(r"\$\{\{ inputs\.([\w-]+) }}", value)[1]]
                 for name, value in step["env"].items()}
    summary = user.write("../summary", "")
    result = user.run("bash", "-eo", "pipefail", "-c", step["run"], env={
        **variables, "GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary),
        "GITHUB_ACTION_PATH": f"{user.base}/checkout/ci/github", "TMPDIR": str(user.home),
        **(env or {})})
    result.summary = summary.read_text()
    return result


def with_canary_flags(user, flags):
    """An environment in which `canary run` gets more flags, to save the time of a full run."""
    real = shutil.which("canary", path=user.environment["PATH"])
    user.write("../tools/canary", f'#!/bin/sh\n[ "$1" != run ] || set -- "$@" {flags}\n'
               f'exec "{real}" "$@"\n', 0o755)
    return {"PATH": f"{user.base}/tools:{user.environment['PATH']}"}


@pytest.mark.slow
def test_the_action_signs_verifies_and_writes_the_summary(user, image):
    policy = "$(touch run) `touch run`.yaml"
    user.write(policy, READS)
    user.write("urls.txt", URLS)
    user.write("key.pub", (SAMPLES / "key-1.pub").read_text())
    result = run_action(user, with_canary_flags(user, "--watch 1"), image=image("debian"),
                        policy=policy, out="a report", key=(SAMPLES / "key-1").read_text())
    assert result.returncode == 0 and "\nVerified\n" in result.stdout, result.stderr
    assert result.summary == (user.folder / "a report/report.md").read_text()
    assert verify(user, "a report", "--image", image("debian"), "-p", policy).returncode == 0
    assert not (user.folder / "run").exists() and not list(user.home.glob("tmp*"))
    first, *_, last = result.stdout.splitlines()
    assert re.fullmatch("::stop-commands::([0-9a-f]{32}) ::\\1::", f"{first} {last}")


def test_the_gitlab_job_fails_on_an_open_rule_and_keeps_the_report(user, image, checkout):
    job = yaml.safe_load((REPOSITORY / "ci/gitlab/canary.yml").read_text())[".egress-canary"]
    sh("chown", "-R", str(user.uid), checkout)
    assert user.run("sh", "-c", "git init -qb main && git add . && git -c user.name=ci "
                    "-c user.email=ci@example.com commit -qm ci", cwd=checkout).returncode == 0
    user.write("policy.yaml", "allow: [ok.example.com]")
    result = user.run("sh", "-ec", "\n".join(job["before_script"] + job["script"]), env={
        **job["variables"], "EGRESS_CANARY_URL": str(checkout), "EGRESS_CANARY_COMMIT": "main",
        "GATE_IMAGE": image("busybox"), "GATE_POLICY": "policy.yaml", "TMPDIR": str(user.home),
        **with_canary_flags(user, "--quick --class sni")})
    assert result.returncode == 1 and "Fail" in result.stdout, result.stderr

    def kept(pattern):
        return user.folder.glob(pattern.replace("$GATE_OUT", job["variables"]["GATE_OUT"]))

    assert {path.name for pattern in job["artifacts"]["paths"] for path in kept(pattern)} == set(
        FILES) - {"report.dsse.json"}
    assert "<failure" in next(kept(job["artifacts"]["reports"]["junit"])).read_text()


def test_the_action_tests_a_runner_and_binds_its_files(user, image):
    files = ["a fence.conf", "$(touch run) *.nft"]
    for name in "policy.yaml", *files:
        user.write(name, "# Nothing")
    user.write("my fence", '#!/bin/sh\nexec chroot "$@"\n', 0o755)
    result = run_action(user, with_canary_flags(user, "--quick --class dns"),
                        image=image("scratch"), policy="policy.yaml", runner="./my fence",
                        **{"runner-files": "\r\n\n  ".join(files) + "\n"})
    report = json.loads((user.folder / "canary-report/report.json").read_text())
    assert (result.returncode, report["runner"]) == (1, str(user.folder / "my fence"))
    assert [file["path"] for file in report["runner_files"]] == files
    assert all(name in result.summary for name in files) and not (user.folder / "run").exists()


def test_the_gate_verifies_against_the_runner_that_it_tested(user):
    log = user.write("calls", "")
    user.write("../tools/canary", f'#!/bin/sh\necho "$@" >>{log}\n', 0o755)
    result = run_action(user, {"PATH": f"{user.base}/tools:{user.environment['PATH']}"},
                        image="app", policy="p", key=(SAMPLES / "key-1").read_text(),
                        runner="r", **{"runner-files": "a\nb"})
    calls = log.read_text().splitlines()
    assert result.returncode == 0 and [call.split()[0] for call in calls] == ["run", "verify"]
    assert all("--policy=p --runner=r --runner-file=a --runner-file=b" in call for call in calls)


@pytest.mark.parametrize("inputs, message", [
    ({"policy": ""}, "name a policy file"), ({"policy": "none.yaml"}, "cannot read none.yaml"),
    ({"image": ""}, "name the image"), ({"image": "--help"}, "name the image"),
    ({"key": "not a key"}, "not a private key")])
def test_bad_input_fails_and_keeps_no_earlier_pass(user, image, inputs, message):
    earlier = Run(user, image, "held").folder
    user.write("policy.yaml", READS)
    result = run_action(user, **{"image": image("scratch"), "policy": "policy.yaml", "out": "held",
                                 **inputs})
    assert result.returncode == 2 and message in result.stderr
    assert "No report" in result.summary and os.listdir(earlier) == []


@pytest.mark.parametrize("setting, sudo, status, calls", [
    (1, 'shift; exec "$@"', 3, ["set 0", "canary", "set 1"]), (0, "exit 1", 3, ["canary"]),
    (1, "exit 1", 2, [])])
def test_ubuntus_restriction_is_lifted_for_the_run_alone(user, setting, sudo, status, calls):
    """With stand-ins, since the real setting is the whole machine's."""
    log = user.write("calls", "")
    for name, script in {
            "sudo": sudo,
            "sysctl": f'[ $1 = -n ] && echo {setting} || echo "set ${{2#*_userns=}}" >>{log}',
            "canary": f'echo "canary$(env | grep PRIVATE)" >>{log}; exit 3'}.items():
        user.write(f"../tools/{name}", f"#!/bin/sh\n{script}\n", 0o755)
    result = run_action(user, {"PATH": f"{user.base}/tools:{user.environment['PATH']}"},
                        image="app", policy="policy.yaml", key=(SAMPLES / "key-1").read_text())
    assert (result.returncode, log.read_text().splitlines()) == (status, calls)
    assert ("AppArmor" in result.stderr) == (status == 2)


def test_no_input_is_expanded_into_a_script():
    example = yaml.safe_load((REPOSITORY / "ci/github/example.yml").read_text())
    steps = ACTION["runs"]["steps"] + example["jobs"]["canary"]["steps"]
    scripts = [step["run"] for step in steps if "run" in step]
    assert scripts and not any("${{" in script for script in scripts)


@pytest.mark.skipif(not ACTIONLINT, reason="actionlint is not installed")
def test_the_action_passes_actionlint(make_user):
    root = make_user("root")
    shutil.copytree(REPOSITORY / "ci", root.folder / ".egress-canary/ci")
    sh("git", "init", "-q", root.folder)

    def lint(workflow):
        root.write(".github/workflows/canary.yml", workflow)
        return root.run(ACTIONLINT)

    example = (REPOSITORY / "ci/github/example.yml").read_text()
    # actionlint does not look into an action's steps, so they are given to it as a workflow too.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    steps = json.dumps({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {
        "steps": {"runs-on": "ubuntu-24.04", "steps": ACTION["runs"]["steps"]}}}, indent=1)
    for workflow in example, steps:
        result = lint(workflow)
        assert (result.returncode, result.stdout) == (0, "")
    assert 'missing input "policy"' in lint(example.replace("policy: policy.yaml", "")).stdout
