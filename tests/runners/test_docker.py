"""dockerd with the wrapper, Docker's store, and Compose with the sidecar."""
import json
import shutil
from pathlib import Path

import pytest

from machine import FETCH, POLICY, need_tools
from product import REPOSITORY
from world import STRANGER, wait_for

FENCED = ["--runtime", "egress", "--network", "none"]
CHOSEN = ["--label", f"{POLICY}=read"]


@pytest.fixture(scope="module")
def docker(machine, image):
    Path("/etc/docker").mkdir(exist_ok=True)
    Path("/etc/docker/daemon.json").write_text(json.dumps({"runtimes": {"egress": {
        "path": str(machine.bin / "egress-runtime"),
        "runtimeArgs": ["--egress-up=--log=/var/log/egress.jsonl"]}}}))
    machine.daemon("dockerd")
    machine.until("docker", "version")
    machine.do("skopeo", "copy", image("debian"), "docker-daemon:app:1")
    yield machine
    machine.run("sh", "-c", "docker ps -aq | xargs -r docker rm -f")


def test_the_allowed_host_is_reached_and_the_stranger_is_not(docker, node):
    node.check_confined(docker.do("docker", "run", "--rm", *FENCED, *CHOSEN, "app:1",
                                  "sh", "-c", FETCH))
    wait_for(lambda: docker.sandboxes() == [], "the sandbox to go")
    docker.do("docker", "run", "--rm", "app:1", "curl", "-s", f"http://{STRANGER}/")
    assert node.capture.reached(STRANGER)


def test_exec_and_restart_are_fenced_too(docker, node):
    docker.do("docker", "run", "-d", "--name", "kept", *FENCED, *CHOSEN, "app:1", "sleep", "600")
    docker.do("docker", "restart", "-t0", "kept")
    node.check_confined(docker.do("docker", "exec", "kept", "sh", "-c", FETCH))
    result = docker.run("docker", "exec", "--privileged", "kept", "true")
    assert result.returncode != 0 and "it is privileged" in result.stdout + result.stderr
    docker.do("docker", "rm", "-f", "kept")
    assert docker.sandboxes() == []


@pytest.mark.parametrize("flags, cause", [
    (["--runtime", "egress"], 'network "default" would be a second link'),
    (["--runtime", "egress", "--network", "host"], "the host's network"),
    ([*FENCED, "--pid", "host"], "the host's PID namespace"),
    ([*FENCED, "--privileged"], "it is privileged"),
    ([*FENCED, "-v", "/run/docker.sock:/sock:ro"], "the runtime socket /run/docker.sock"),
    ([*FENCED, "-v", "/var/run:/host:ro"], "the runtime socket")])
def test_a_container_that_would_defeat_the_fence_is_refused(docker, flags, cause):
    result = docker.run("docker", "run", "--rm", *flags, *CHOSEN, "app:1", "echo", "ran")
    assert result.stdout == "" and cause in result.stderr.replace("\\", ""), result.stderr
    assert docker.sandboxes() == []


def test_an_image_cannot_choose_its_own_policy(docker, node):
    docker.do("docker", "build", "-t", "chooser", "-", input=f"FROM app:1\nLABEL {POLICY}=read")
    result = docker.run("docker", "run", "--rm", *FENCED, "chooser", "sh", "-c", FETCH)
    assert "its image sets" in result.stderr and node.site.requests == []


def test_the_canary_finds_a_name_in_dockers_store(docker):
    result = docker.run("canary", "run", "app:1", "--class", "dns")
    assert result.returncode == 0 and "docker-daemon:app:1" in result.stdout, result.stdout


def test_compose_starts_the_workload_behind_the_sidecar(docker, node, authority):
    need_tools("docker-compose")
    docker.do("skopeo", "copy", docker.sidecar_image(), "docker-daemon:egress:latest")
    folder = shutil.copytree(REPOSITORY / "ci/compose", docker.folder / "project")
    (folder / "compose.override.yaml").write_text(json.dumps({"services": {"egress": {
        "volumes": [f"{authority.certificate}:/etc/ssl/certs/ca-certificates.crt:ro"]}}}))
    options = {"cwd": folder, "env": {"WORKLOAD_IMAGE": "app:1"}}
    run = ["docker-compose", "run", "--rm", "-T", "workload", "sh", "-c", FETCH]
    try:
        node.check_confined(docker.do(*run, **options))
        docker.do("docker-compose", "kill", "egress", **options)
        node.site.requests.clear()
        assert docker.run(*run[:2], "--no-deps", *run[2:], **options).returncode != 0
        assert node.site.requests == []
        node.check_confined(docker.do(*run, **options))
    finally:
        docker.run("docker-compose", "down", "--volumes", "--timeout", "1", **options)
