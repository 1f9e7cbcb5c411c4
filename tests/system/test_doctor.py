"""`egress doctor`."""
import os
import shutil

import pytest


def rows(result):
    return {line[9:26].strip(): line.split()[0] for line in result.stdout.splitlines()
            if line[:1].strip() and line[26:30] == "for "}


@pytest.mark.parametrize("name, second_uid", [("root", "ok"), ("tester", "missing"),
                                              ("ranged", "ok")])
def test_a_sound_machine_is_ready_and_is_left_unchanged(make_user, name, second_uid):
    user = make_user(name)
    result = user.run("egress", "doctor")
    assert result.returncode == 0 and "FAILED" not in result.stdout, result.stdout
    assert rows(result)["a second uid"] == second_uid and len(rows(result)) == 16
    assert os.listdir(user.folder) == os.listdir(user.home) == []


@pytest.mark.parametrize("tool, package, status", [
    ("bwrap", "bubblewrap", 1), ("umoci", "umoci", 1), ("crun", "crun", 0)])
def test_a_missing_tool_names_its_package(make_user, tool, package, status):
    root = make_user("root")
    path = shutil.which(tool, path=root.environment["PATH"])
    result = root.run("unshare", "--mount", "sh", "-c", f"mount -B /dev/null {path}; egress doctor")
    assert result.returncode == status and f"apt-get install {package}" in result.stdout
    assert rows(result)[tool] == ("FAILED" if status else "missing")


def test_a_limit_on_namespaces_names_its_sysctl(user):
    result = user.run("unshare", "--map-root-user", "sh", "-ec",
                      "echo 0 >/proc/sys/user/max_user_namespaces; egress doctor")
    assert result.returncode == 1 and "user.max_user_namespaces" in result.stdout
    assert rows(result)["user namespaces"] == rows(result)["a sandbox"] == "FAILED"


@pytest.mark.parametrize("variable, row", [("SSL_CERT_FILE", "roots"),
                                           ("EGRESS_STATE_DIR", "state folder")])
def test_a_setting_that_cannot_work_is_named(user, variable, row):
    result = user.run("egress", "doctor", env={variable: "/usr/no/such"})
    assert rows(result)[row] == "FAILED" and variable in result.stdout


def test_an_empty_ssl_cert_file_does_not_stand_for_the_roots(make_user):
    result = make_user("root").run(
        "unshare", "--mount", "sh", "-ec", "mount -t tmpfs empty /etc/ssl/certs; egress doctor",
        env={"SSL_CERT_FILE": ""})
    assert rows(result)["roots"] == "FAILED" and "install ca-certificates" in result.stdout
