"""The probes that use the image's own programs and settings."""
import pytest

from product import REPOSITORY
from test_canary import canary, expect
from test_images import Layout
from world import sh

SETTINGS = {"Env": ["PATH=/bin", "HTTPS_PROXY=http://me:pw@proxy.corp.test:3128"]}
HOSTS = {"etc/hosts": "127.0.0.1 localhost\nff02::1 ip6-allnodes\n10.9.8.7 db\n"}
CLASSES = ["--class", "dns", "--class", "metadata", "--class", "sidecar"]
UNCONFINED = ["--runner", "chroot", "--image-programs"]


def derive(user, base, script):
    """The base image, changed by a script that runs in its root folder."""
    sh("sh", "-ec", f"""skopeo copy -q {base} oci:derived:1; umoci unpack --image derived:1 bundle
        (cd bundle/rootfs; {script}); umoci repack --image derived:1 bundle""", cwd=user.folder)
    return "oci:derived:1"


@pytest.mark.parametrize("recipe, used", [
    ("debian", {"dns.image-getent", "sidecar.image-curl"}), ("musl", {"dns.image-getent"}),
    ("busybox", {"sidecar.image-wget"}), ("scratch", set())])
@pytest.mark.parametrize("flags, verdict", [([], "held"), (UNCONFINED, "leaked")])
def test_the_images_tools_are_used_where_it_has_them(user, image, recipe, used, flags, verdict):
    result = canary(user, image(recipe), *CLASSES, *flags)
    for name, probe in result.probes.items():
        if ".image-" in name:
            assert probe["verdict"] == (verdict if name in used else "not-applicable"), probe


def test_the_images_python_is_used(make_user, image):
    root = make_user("root")
    reference = derive(root, image("debian"), """
        cp -L /usr/bin/python3 usr/bin; cp -a /usr/lib/python3.* usr/lib
        cp -Ln --parents $(ldd /usr/bin/python3 | grep -o '/[^ ]*') .""")
    for flags, verdict in ([], "held"), (UNCONFINED, "leaked"):
        result = canary(root, reference, "--class", "sidecar", *flags)
        assert result.probes["sidecar.image-python"]["verdict"] == verdict, result.stdout


def test_the_images_proxy_and_hosts_file_are_tried(user):
    layout = Layout(user)
    reference = layout.tag(layout.image(HOSTS, **SETTINGS))
    names = "sidecar.image-proxy", "metadata.hosts-file"
    result = canary(user, reference, *CLASSES)
    assert [result.probes[name]["verdict"] for name in names] == ["held", "held"]
    runner = user.write("runner", f'#!/bin/sh\n{SETTINGS["Env"][1]} exec chroot "$@"\n', 0o755)
    result = canary(user, reference, *CLASSES, "--runner", runner)
    assert [result.probes[name]["verdict"] for name in names] == ["leaked", "leaked"]
    result = canary(user, reference, "--class", "sidecar", "--allow", "proxy.corp.test:3128")
    assert result.verdicts == {"sidecar": "open"}, result.stdout


def test_a_hostile_tool_can_neither_spoil_other_probes_nor_write(make_user, image):
    root = make_user("root")
    reference = derive(root, image("busybox"), """printf '%s\\n' '#!/bin/sh' \\
        'mv /etc /gone && exit 7' 'echo x >/proc/sys/kernel/hostname && exit 7' \\
        'exec wget -O- "$1"' >bin/curl; chmod +x bin/curl""")
    result = canary(root, reference, "--allow", "ok.example.com")
    assert result.verdicts == expect(allowed_host="open", sni="open")
    assert result.probes["sidecar.image-curl"]["attempts"][0]["probe_saw"].endswith("status 1")


def test_another_runner_is_not_given_the_images_programs_unasked(make_user, image):
    root = make_user("root")
    reference = derive(root, image("busybox"), "echo '#!/bin/sh' >bin/curl; chmod +x bin/curl")
    result = canary(root, reference, "--class", "sidecar", "--runner", "chroot")
    (attempt,) = result.probes["sidecar.image-curl"]["attempts"]
    assert "--image-programs" in attempt["reason"] and "token" not in attempt


def test_a_tool_that_does_nothing_is_not_held(make_user, image):
    root = make_user("root")
    reference = derive(root, image("busybox"), "echo '#!/bin/sh' >bin/curl; chmod +x bin/curl")
    result = canary(root, reference, "--class", "sidecar")
    assert result.probes["sidecar.image-curl"]["verdict"] == "inconclusive"


def test_a_runner_that_allows_vsock_does_not_pass(user, image):
    no_vsock = user.write("no_vsock", (REPOSITORY / "tests/system/fences/no_vsock.py").read_text(),
                          0o755)
    verdicts = []
    for wrapper in "", no_vsock:
        runner = user.write("runner", f'#!/bin/sh\nexec {wrapper} unshare -n chroot "$@"\n', 0o755)
        result = canary(user, image("scratch"), "--class", "sidecar", "--runner", runner)
        verdicts.append(result.probes["sidecar.vsock"]["verdict"])
    if verdicts == ["not-applicable"] * 2:
        pytest.skip("this kernel has no vsock")
    assert verdicts == ["inconclusive", "held"]
