"""`egress run` is a sandbox like the others: it is listed, reloaded and taken down."""
import json
import os
import signal

import pytest

from product import Runs, processes, status_of
from world import WAIT, wait_for

FETCH = "busybox wget -qO- http://ok.example.com/ || echo refused"


def listed(user):
    sandboxes = json.loads(user.run("egress", "ls", "--json").stdout)
    return {one["name"]: one["state"] for one in sandboxes}


@pytest.mark.parametrize("flags", [["--name", "job"], []])
def test_it_is_listed_and_down_stops_it(sandboxed, site, flags):
    user, before = sandboxed.user, processes()

    def take_down(run):
        ((name, state),) = listed(user).items()
        assert state == "up" and name.startswith("job" if flags else "run-")
        assert user.run("egress", "down", name).returncode == 0
        run.wait(WAIT)

    result = sandboxed.held(f"trap '' TERM; {FETCH}; pause; {FETCH}", take_down,
                            "--allow", "ok.example.com", *flags)
    assert (result.returncode, result.stdout, len(site.requests)) == (123, "hello\n", 1)
    assert "taken down" in result.stderr and listed(user) == {}
    wait_for(lambda: processes() <= before, "every process to end")


@pytest.mark.parametrize("first, second, output", [
    (["--allow", "ok.example.com"], [], "hello\nrefused\n"),
    ([], ["--allow", "ok.example.com"], "refused\nhello\n")])
def test_it_obeys_reload(sandboxed, site, first, second, output):
    def reload(_):
        assert sandboxed.user.run("egress", "reload", "job", *second).returncode == 0

    result = sandboxed.held(f"{FETCH}; pause; {FETCH}", reload, "--name", "job", *first)
    assert (result.returncode, result.stdout, len(site.requests)) == (0, output, 1)
    assert "ok.example.com: no rule" in result.stderr


def test_a_named_run_can_gain_an_inspected_rule(anyone, secure_site):
    result = Runs(anyone).held(
        "pause; curl -sS https://ok.example.com/",
        lambda _: anyone.run("egress", "reload", "job", "--read", "ok.example.com"),
        "--name", "job")
    assert result.stdout == "hello\n", result.stderr


def test_a_reload_takes_nothing_that_the_workload_can_reach(user):
    own = user.write("policy.yaml", "allow: []")
    rule = "allow: [{host: a.test, access: write, credential: {file: %s}}]"

    def reload(path):
        return user.run("egress", "reload", "job", "-p", path)

    def try_each(_):
        assert "may have changed it" in reload(user.write("new.yaml", "allow: []")).stderr
        shown = user.write("../home/a.yaml", rule % user.write("key", "a-secret"))
        assert "the workload can read" in reload(shown).stderr
        os.link(user.write("../home/linked", "a-secret"), user.folder / "alias")
        linked = user.write("../home/c.yaml", rule % (user.home / "linked"))
        assert "hard link" in reload(linked).stderr
        in_variable = user.write("../home/d.yaml", rule.replace("file: %s", "env: GIVEN"))
        assert "in a variable" in reload(in_variable).stderr
        hidden = user.write("../home/b.yaml", rule % user.write("../home/key", "a-secret"))
        assert (reload(hidden).returncode, reload(own).returncode) == (0, 0)

    user.environment["GIVEN"] = "given-secret"
    result = Runs(user).held("pause", try_each, "--name", "job", "-p", own, "--env", "GIVEN")
    assert result.returncode == 0


def test_a_run_with_no_trust_is_not_given_an_inspected_rule(user):
    def reload(_):
        (name,) = listed(user)
        result = user.run("egress", "reload", name, "--read", "ok.example.com")
        assert result.returncode == 125 and "--name" in result.stderr

    assert Runs(user).held("pause", reload).returncode == 0


def test_a_name_is_taken_until_the_run_ends(user):
    def second(_):
        result = user.confined("echo ran", "--name", "job")
        assert (result.returncode, result.stdout) == (125, "") and "already up" in result.stderr

    assert Runs(user).held("pause; echo first", second, "--name", "job").stdout == "first\n"
    assert user.confined("echo ran", "--name", "job").stdout == "ran\n"


def test_a_run_does_not_outlive_its_keeper(user):
    def kill(run):
        (sandbox,) = json.loads(user.run("egress", "ls", "--json").stdout)
        os.kill(sandbox["keeper"], signal.SIGKILL)
        run.wait(WAIT)

    assert Runs(user).held("pause", kill).returncode == 123


def test_down_ends_the_workload_of_a_run_that_is_stopped(user):
    def stop_and_down(run):
        run.send_signal(signal.SIGSTOP)
        assert user.run("egress", "down", "job").returncode == 0
        wait_for(lambda: not any("(sh)" in status_of(pid) for pid in processes() - before),
                 "the workload to end")
        run.send_signal(signal.SIGCONT)

    before = processes()
    assert Runs(user).held("pause", stop_and_down, "--name", "job").returncode == 123
