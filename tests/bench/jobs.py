"""What users wait for. Each function fills the far server's folder, and gives the job's script."""
import base64
import hashlib
import io
import json
import os
import tarfile
import time
import zipfile

from world import sh

NAME = "far.example.com"
URL = f"https://{NAME}"
MB = 10**6


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def tarball(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def first_request(www):
    """A first request by curl, with the system's roots"""
    put(www / "small", b"hello")
    return ("cat /etc/ssl/certs/ca-certificates.crt $SSL_CERT_FILE >roots && "
            f"curl -fsS --cacert roots -o /dev/null {URL}/small")


def large_download(www):
    """Download of 200 MB"""
    put(www / "large", os.urandom(200 * MB))
    return f"curl -fsS -o /dev/null {URL}/large"


def large_upload(www):
    """Upload of 50 MB by HTTP/1.1"""
    put(www / "outgoing", os.urandom(50 * MB))
    return f"curl -fsS --http1.1 -T {www}/outgoing {URL}/upload"


def npm(www):
    """`npm ci` of 500 packages of 30 kB"""
    names = {f"p{number}": "1.0.0" for number in range(500)}
    packages = {"": {"dependencies": names}}
    for name, version in names.items():
        manifest = json.dumps(dict(name=name, version=version)).encode()
        data = tarball({"package/package.json": manifest, "package/data": os.urandom(30_000)})
        put(www / f"npm/{name}.tgz", data)
        packages[f"node_modules/{name}"] = {
            "version": version, "resolved": f"{URL}/npm/{name}.tgz",
            "integrity": "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode()}
    put(www / "package.json", json.dumps(packages[""]).encode())
    put(www / "package-lock.json", json.dumps(dict(lockfileVersion=3, packages=packages)).encode())
    return (f"cp {www}/package*.json . && "
            f"npm ci --no-audit --no-fund --no-update-notifier --registry {URL}/npm "
            "--cafile $SSL_CERT_FILE")


def pip(www):
    """`pip install` of 10 wheels of 2 MB"""
    names = [f"p{number}" for number in range(10)]
    for name in names:
        wheel, path = io.BytesIO(), f"wheels/{name}-1-py3-none-any.whl"
        with zipfile.ZipFile(wheel, "w") as archive:
            for file, data in [("METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1"),
                               ("WHEEL", "Wheel-Version: 1.0"), ("RECORD", ""),
                               ("data", os.urandom(2 * MB))]:
                archive.writestr(f"{name}-1.dist-info/{file}", data)
        put(www / path, wheel.getvalue())
        put(www / f"simple/{name}/index.html", f'<a href="/{path}">1</a>'.encode())
    return ("PIP_CONFIG_FILE=/dev/null /usr/bin/python3 -m pip install --disable-pip-version-check "
            f"--target . -i {URL}/simple {' '.join(names)}")


def git(www):
    """`git clone` of 30 MB"""
    for number in range(300):
        put(www / f"r/{number}", os.urandom(MB // 10))
    sh("sh", "-ec", "git init -qb main; git add .; "
       "git -c user.name=t -c user.email=t@no.test commit -qm all; git gc -q", cwd=www / "r")
    return f"git clone -q {URL}/app/r/.git"


def image(www):
    """Image pull of 5 layers of 20 MB"""
    def blob(kind, data):
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        put(www / "v2/app/blobs" / digest, data)
        return dict(mediaType=f"application/vnd.oci.image.{kind}", digest=digest, size=len(data))

    layers = [blob("layer.v1.tar+gzip", tarball({"data": os.urandom(20 * MB)})) for _ in range(5)]
    config = blob("config.v1+json", b'{"os": "linux"}')
    put(www / "v2/app/manifests/latest",
        json.dumps(dict(schemaVersion=2, layers=layers, config=config)).encode())
    return f"skopeo --insecure-policy copy -q docker://{NAME}/app dir:app"


def send_events(handler):
    handler.send_response(200)
    handler.send_header("Content-Type", "text/event-stream")
    handler.end_headers()
    handler.close_connection = True
    for _ in range(25):
        handler.wfile.write(b"data: %f\n\n" % time.monotonic())
        time.sleep(0.01)


def events(www):
    """From the server to the client, for an event of a stream"""
    return f"""curl -fsSN {URL}/app/events | /usr/bin/python3 -c 'import statistics, sys, time
print("seconds", statistics.median(
    time.monotonic() - float(line[5:]) for line in sys.stdin if line.strip()))'"""


ALL = [first_request, large_download, large_upload, npm, pip, git, image, events]
