"""Podman with the wrapper, with the hook, and with the CNI plugin."""
import json
from pathlib import Path

import pytest

from machine import FETCH, POLICY
from product import REPOSITORY, User
from world import STRANGER, sh, wait_for

CHOSEN = ["--annotation", f"{POLICY}=read"]
TRUST = ["--env", "CURL_CA_BUNDLE=/dev/.egress/ca-bundle.pem"]


@pytest.fixture(scope="module")
def podman(machine, image, authority):
    Path("/etc/containers/containers.conf").write_text(f"""[engine]
        cgroup_manager = "cgroupfs"
        events_logger = "none"
        runtime = "runc"
        [containers]
        default_ulimits = []
        [network]
        network_backend = "cni"
        cni_plugin_dirs = ["{machine.bin}", "/usr/lib/cni"]""")
    # Podman passes few variables on, so the proxy's roots are made the system's.
    sh("cp", "--remove-destination", authority.certificate, "/etc/ssl/certs/ca-certificates.crt")
    machine.do("skopeo", "copy", image("debian"), "containers-storage:localhost/app:1")
    yield machine
    machine.run("podman", "rm", "--all", "--force", "--time", "0")


@pytest.fixture
def ways(podman):
    hook = (REPOSITORY / "ci/podman/egress-start.json").read_text()
    hooks = podman.write("hooks/egress.json", hook.replace("/usr/local/bin", str(podman.bin)))
    yield {"wrapper": ["podman", "--runtime", podman.bin / "egress-runtime", "run", "--rm"],
           "hook": ["podman", "--hooks-dir", hooks.parent, "run", "--rm", *TRUST]}
    wait_for(lambda: podman.sandboxes() == [], "every sandbox to be down")


@pytest.mark.parametrize("way", ["wrapper", "hook"])
@pytest.mark.parametrize("flags", [[], ["--uidmap", "0:100000:65536"]], ids=["plain", "userns"])
def test_the_allowed_host_is_reached_and_the_stranger_is_not(podman, ways, node, way, flags):
    node.check_confined(podman.do(*ways[way], "--network", "none", *flags, *CHOSEN, "app:1",
                                  "sh", "-c", FETCH))


def test_it_works_for_an_ordinary_user(podman, scratch, image, node):
    user = User("ranged", scratch, podman.environment)
    user.environment.update(XDG_RUNTIME_DIR=str(user.base))
    del user.environment["EGRESS_STATE_DIR"]
    try:
        copied = user.run("podman", "unshare", "skopeo", "copy", image("debian"),
                          "containers-storage:localhost/app:1")
        assert copied.returncode == 0, copied.stderr
        result = user.run("podman", "--runtime", podman.bin / "egress-runtime", "run", "--rm",
                          "--network", "none", *CHOSEN, "app:1", "sh", "-c", FETCH)
    finally:
        user.run("podman", "system", "migrate")  # ends its pause process
    assert result.returncode == 0, result.stderr
    node.check_confined(result.stdout)


@pytest.mark.parametrize("way", ["wrapper", "hook"])
@pytest.mark.parametrize("flags, cause", [
    ([], "another link"), (["--network", "host"], "the host's network"),
    (["--network", "none", "--privileged"], "it is privileged")])
def test_a_container_that_would_defeat_the_fence_is_refused(podman, ways, way, flags, cause):
    result = podman.run(*ways[way], *flags, *CHOSEN, "app:1", "echo", "ran")
    assert result.stdout == "" and cause in result.stderr, result.stderr


@pytest.mark.parametrize("way", ["wrapper", "hook"])
@pytest.mark.parametrize("key", [POLICY, "run.oci.seccomp_bpf_data"])
def test_an_image_cannot_choose_its_own_policy(podman, ways, node, image, way, key):
    podman.do("sh", "-ec", f"""skopeo copy {image("debian")} oci:chooser:1
        umoci config --image chooser:1 --manifest.annotation {key}=read
        skopeo copy oci:chooser:1 containers-storage:localhost/chooser:1""")
    result = podman.run(*ways[way], "--network", "none", "chooser:1", "sh", "-c", FETCH)
    assert "its image sets" in result.stderr and node.site.requests == []


def test_the_cni_plugin_is_a_network(podman, ways, node, authority):
    podman.policy("tunnel", "allow: [ok.example.com]")
    Path("/etc/cni/net.d/fenced.conflist").write_text(json.dumps({
        "cniVersion": "0.4.0", "name": "fenced",
        "plugins": [{"type": "egress-canary-cni", "policy": "tunnel"}]}))
    trust = ["-v", f"{authority.certificate}:/ca.pem:ro", "--env", "CURL_CA_BUNDLE=/ca.pem"]
    node.check_confined(podman.do("podman", "run", "--rm", "--network", "fenced", *trust, "app:1",
                                  "sh", "-c", FETCH))
    podman.do("podman", "run", "--rm", "app:1", "curl", "-s", f"http://{STRANGER}/")
    assert node.capture.reached(STRANGER)
