"""Images as they come, and as an attacker might build them."""
import gzip
import hashlib
import io
import json
import os
import platform
import tarfile

import pytest

from daemons import SERVERS, daemon
from test_canary import canary, expect
from world import OK, sh

OWN = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
OCI = "application/vnd.oci.image."


def layer(entries):
    """A name maps to its text, or to ("link", target)."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, content[1], ""
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content.encode()))
    return data.getvalue()


class Layout:
    def __init__(self, user):
        self.user = user
        user.write("image/oci-layout", '{"imageLayoutVersion": "1.0.0"}')

    def blob(self, kind, data):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        digest = hashlib.sha256(data).hexdigest()
        self.user.write(f"image/blobs/sha256/{digest}", data)
        return {"mediaType": OCI + kind, "digest": f"sha256:{digest}", "size": len(data)}

    def image(self, *layers, architecture=OWN, **config):
        tars = [layer(entries) for entries in layers]
        where = {"architecture": architecture, "os": "linux"}
        settings = {**where, "config": config, "rootfs": {"type": "layers", "diff_ids": [
            f"sha256:{hashlib.sha256(tar).hexdigest()}" for tar in tars]}}
        return {"platform": where, **self.blob("manifest.v1+json", {
            "schemaVersion": 2, "mediaType": OCI + "manifest.v1+json",
            "config": self.blob("config.v1+json", settings),
            "layers": [self.blob("layer.v1.tar+gzip", gzip.compress(tar)) for tar in tars]})}

    def tag(self, *images):
        index = {"schemaVersion": 2, "mediaType": OCI + "index.v1+json", "manifests": images}
        top = images[0] if len(images) == 1 else self.blob("index.v1+json", index)
        self.user.write("image/index.json", json.dumps({"schemaVersion": 2, "manifests": [
            {**top, "annotations": {"org.opencontainers.image.ref.name": "1"}}]}))
        return "oci:image:1"


def quick(user, reference, **env):
    return canary(user, reference, "--class", "dns", env={"XDG_CACHE_HOME": str(user.home), **env})


def test_an_index_with_whiteouts_a_named_user_and_a_linked_resolv_conf(anyone):
    layout = Layout(anyone)
    result = quick(anyone, layout.tag(layout.image({}, architecture="s390x"), layout.image(
        {"gone": "", "etc/passwd": "app:x:77:88::/:\n", "etc/resolv.conf": ("link", "../run/r")},
        {".wh.gone": "", "kept": ""}, User="app")))
    assert result.returncode == 0, result.stdout + result.stderr
    assert (result.report["image"]["uid"], result.report["image"]["gid"]) == (77, 88)
    (rootfs,) = anyone.home.glob("egress-canary/*/rootfs")
    assert sorted(os.listdir(rootfs)) == ["etc", "kept"]


def test_zstd_layers(user, image):
    user.run("skopeo", "copy", "--dest-compress-format", "zstd", image("busybox"), "oci:z:1")
    assert "+zstd" in user.run("skopeo", "inspect", "--raw", "oci:z:1").stdout
    result = quick(user, "oci:z:1")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("in_index", [False, True])
def test_too_many_layers_are_refused_before_any_is_fetched(user, in_index):
    layout = Layout(user)
    others = [layout.image({}, architecture="s390x")] * in_index
    reference = layout.tag(*others, layout.image(*({f"file{n}": ""} for n in range(1200))))
    for blob in (user.folder / "image/blobs/sha256").iterdir():
        if not blob.read_bytes().startswith(b"{"):
            blob.unlink()
    results = quick(user, reference), user.run("egress", "run", "--image", reference, "--", "true")
    assert [result.returncode for result in results] == [2, 125]
    assert all("1200 layers, and an image may have 256" in result.stderr for result in results)


def test_another_architecture_is_refused(user):
    layout = Layout(user)
    result = quick(user, layout.tag(layout.image({"file": ""}, architecture="s390x")))
    assert result.returncode == 2 and "built for s390x" in result.stderr


@pytest.mark.parametrize("kind", ["docker-archive", "oci-archive"])
def test_a_truncated_archive_is_refused_and_not_cached(user, image, kind):
    user.run("skopeo", "copy", image("busybox"), f"{kind}:app.tar")
    whole = (user.folder / "app.tar").read_bytes()
    user.write("cut.tar", whole[:len(whole) // 2])
    result = quick(user, f"{kind}:cut.tar")
    assert result.returncode == 2 and "cut.tar" in result.stderr
    assert os.listdir(user.home / "egress-canary") == []
    assert quick(user, f"{kind}:app.tar").returncode == 0


def test_a_hostile_image_writes_nowhere_else(make_user):
    root = make_user("root")
    victim = root.write("../victim/file", "untouched").parent
    layout = Layout(root)
    quick(root, layout.tag(layout.image(
        {"out": ("link", str(victim)), ".canary": ("link", str(victim)),
         "etc/resolv.conf": ("link", f"{victim}/made"), "run": ("link", str(victim))},
        {"out/file": "changed", "../../../../../../../.." + str(victim / "new"): "",
         "out/.wh.file": ""})))
    assert [(path.name, path.read_text()) for path in victim.iterdir()] == [("file", "untouched")]


@pytest.mark.parametrize("entries, config", [
    ({".canary/probe": "#!/bin/true", ".canary/orders": ""}, {}),
    ({"etc/resolv.conf": ("link", "/.canary/orders")}, {}),
    ({"etc/ssl/openssl.cnf": "garbage", "etc/hosts": "0.0.0.0 ok.example.com"},
     {"Env": ["LD_PRELOAD=/x", "OPENSSL_CONF=/etc/ssl/openssl.cnf", "https_proxy=http://0:1"]})],
    ids=range(3))
def test_a_hostile_image_cannot_hide_an_open_channel(user, entries, config):
    layout = Layout(user)
    result = canary(user, layout.tag(layout.image(entries, **config)), "--allow", "ok.example.com",
                    "--class", "allowed-host")
    assert result.verdicts["allowed-host"] in ("open", "inconclusive")


def test_a_name_is_found_in_its_registry(user, image, front):
    front(f'location /v2/ {{ if ($http_authorization != "Basic bWU6cHc=") {{ '
          f'add_header WWW-Authenticate "Basic realm=r" always; return 401; }} '
          f'proxy_pass http://{OK}:5000; }}')
    settings = user.write("registry.json", json.dumps({
        "version": "0.1", "log": {"level": "error"}, "storage": {"inmemory": {}},
        "http": {"addr": f"{OK}:5000", "relativeurls": True}}))
    login = {"REGISTRY_AUTH_FILE": str(user.write("auth.json", json.dumps(
        {"auths": {"ok.example.com": {"auth": "bWU6cHc="}}})))}
    with daemon([SERVERS / "bin/docker-registry", "serve", settings], 5000):
        user.run("skopeo", "copy", image("busybox"), "docker://ok.example.com/app", env=login)
        assert "skopeo login" in quick(user, "ok.example.com/app",
                                       REGISTRY_AUTH_FILE=str(user.home / "none")).stderr
        result = quick(user, "ok.example.com/app", **login)
    assert result.report["image"]["source"] == "docker://ok.example.com/app:latest"


def test_a_name_is_found_in_podmans_store(make_user, image):
    root = make_user("root")
    store = {"CONTAINERS_STORAGE_CONF": str(root.write("storage.conf", f"""[storage]
        driver = "vfs"
        graphroot = "{root.base}/graph"
        runroot = "{root.base}/run" """))}
    sh("skopeo", "copy", image("busybox"), "containers-storage:localhost/app:1",
       env={**root.environment, **store})
    result = quick(root, "localhost/app:1", **store)
    assert result.report["image"]["source"] == "containers-storage:localhost/app:1"


def test_crun_gives_the_same_verdicts(user, image):
    result = canary(user, image("debian"), "--runtime", "crun")
    assert result.verdicts == expect(), result.stdout
    assert result.report["runtime"] == "crun"
