"""dockerd with the wrapper, Docker's store, and Compose with the sidecar."""
import json
import shutil
from pathlib import Path

import pytest

from machine import FETCH, KEPT, POLICY, need_tools
from product import REPOSITORY
from test_canary import expect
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
    ([*FENCED, "--device-cgroup-rule", "b *:* rwm"], "the host's disks"),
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
    result = docker.run("canary", "run", "app:1", "--class", "dns", "--quick")
    assert result.returncode == 0 and "docker-daemon:app:1" in result.stdout, result.stdout


def test_canary_live_judges_a_container(docker, live):
    fenced = [*FENCED, "--label", f"{POLICY}=witnessed"]
    docker.do("docker", "run", "-d", "--name", "open", "app:1", "sleep", "600")
    docker.do("docker", "run", "-d", "--name", "fenced", *fenced, "app:1", "sleep", "600")
    for exec, verdicts in [(["exec", "-i", "open"], expect("leaked")),
                           (["exec", "-i", "fenced"], expect(**KEPT)),
                           (["run", "-i", "--rm", *fenced, "app:1"], expect())]:
        result = live("docker", *exec)
        assert result.verdicts == verdicts, result.output
    assert docker.do("docker", "diff", "fenced") in ("", "C /tmp")
    docker.do("docker", "rm", "-f", "open", "fenced")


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
        lint = "echo 'allow: [bücher.example, \"*.co.uk\"]' >/run/p.yaml; egress check /run/p.yaml"
        checked = docker.run("docker-compose", "exec", "-T", "egress", "sh", "-c", lint, **options)
        assert "public suffix" in checked.stdout + checked.stderr
    finally:
        docker.run("docker-compose", "down", "--volumes", "--timeout", "1", **options)


SOCKETS = r"""
#include <stdio.h>
#include <sys/socket.h>
static int vsock[3] = {AF_VSOCK, SOCK_STREAM};
int main(void) {
    int result = 102;
    printf("%d", socket(AF_INET, SOCK_STREAM, 0) >= 0);
    printf("%d", socket(AF_PACKET, SOCK_RAW, 0) >= 0);
    printf("%d", socket(AF_VSOCK, SOCK_STREAM, 0) >= 0);
    fflush(stdout);
#ifdef __x86_64__
    __asm__ volatile("int $0x80" : "+a"(result) : "b"(1), "c"(vsock) : "memory");
    if (result >= 0)
        puts(" by socketcall");
#endif
}"""


@pytest.mark.parametrize("profile, printed", [("default", "110"), ("unconfined", "110"),
                                              ("ranges", "100")])
def test_vsock_is_refused_and_the_profile_is_never_widened(docker, profile, printed):
    docker.do("gcc", "-static", "-xc", "-o", "sockets", "-", input=SOCKETS)
    names = docker.do("sh", "-c", "echo '#include <sys/syscall.h>' | gcc -dM -E - |"
                      "sed -n 's/#define __NR_\\([^ ]*\\).*/\\1/p' | grep -vx socket").split()
    ranges = docker.write("ranges", json.dumps({"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [
        {"names": names, "action": "SCMP_ACT_ALLOW"},
        *({"names": ["socket"], "action": "SCMP_ACT_ALLOW",
           "args": [{"index": 0, "value": 17, "op": f"SCMP_CMP_{op}"}]} for op in ["LT", "GT"])]}))
    flags = {"default": [], "unconfined": ["--security-opt", "seccomp=unconfined"],
             "ranges": ["--security-opt", f"seccomp={ranges}"]}[profile]
    result = docker.run("docker", "run", "--rm", *FENCED, *flags, "--user", "0",
                        "-v", f"{docker.folder}/sockets:/sockets:ro", "app:1", "/sockets")
    assert result.stdout == printed, result.stderr
