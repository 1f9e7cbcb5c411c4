"""Images and runtimes that take a while."""
import os
import re

from test_canary import canary, expect
from world import sh


def test_an_image_of_one_gibibyte_shows_its_progress(make_user, image):
    root = make_user("root")
    (root.folder / "data").mkdir()
    with open(root.folder / "data/blob", "wb") as blob:
        for _ in range(64):
            blob.write(os.urandom(1 << 24))
    sh("sh", "-ec", f"""skopeo copy -q {image("busybox")} oci:large:1
        umoci insert --image large:1 data /data; rm -r data""", cwd=root.folder)
    result = canary(root, "oci:large:1", env={"XDG_CACHE_HOME": str(root.home)}, timeout=600)
    assert result.verdicts == expect(), result.stdout + result.stderr
    assert re.search(r"(fetched|unpacked): [1-9]\d* MiB", result.stderr)
    (blob,) = root.home.glob("egress-canary/*/rootfs/data/blob")
    assert blob.stat().st_size == 1 << 30


def test_gvisor_holds_what_is_denied_and_shows_what_is_open(make_user, image):
    root = make_user("root")
    result = canary(root, image("debian"), "--runtime", "runsc", "--allow", "ok.example.com")
    assert result.verdicts == expect(allowed_host="open", sni="open"), result.stdout
    assert result.report["runtime"] == "runsc"
    assert result.probes["ipv6.raw-frame"]["verdict"] == "held"
