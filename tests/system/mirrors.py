"""Small package registries on the test internet, which answer and redirect as the real ones do.

    top ---> middle ---> leaf        unrelated

Each package has the versions OLDER, LOCKED and NEWER, and needs the LOCKED version of the next.
Where a project can hold two versions of one package, top also needs the OLDER leaf.
"""
import base64
import functools
import gzip
import hashlib
import json
import re
import secrets
from urllib.parse import unquote, urlsplit

import packages
from web import Site

VERSIONS = OLDER, LOCKED, NEWER = "0.9.0", "1.0.0", "1.1.0"
CHAIN = {"top": {"middle": LOCKED}, "middle": {"leaf": LOCKED}, "leaf": {}, "unrelated": {}}
TWO_LEAVES = {**CHAIN, "top": {"middle": LOCKED, "leaf": OLDER}}
# Some clients pass over a release that is only days old.
PUBLISHED = "2020-01-02T03:04:05.000Z"

MIRROR, CDN, DOWNLOADS = "mirror.example.com", "cdn.example.com", "dl.example.com"
HOSTS = [MIRROR, CDN, DOWNLOADS, "pypi.org", "files.pythonhosted.org", "index.crates.io",
         "static.crates.io", "proxy.golang.org", "storage.googleapis.com"]
NPM = f"https://{MIRROR}/repository/npm"
PYPI = f"https://{MIRROR}/repository/pypi/simple"
CARGO = f"https://{MIRROR}/repository/cargo/index"
APT = f"http://{MIRROR}/repository/apt"
MAVEN = f"https://{MIRROR}/repository/maven"

JSON, SIMPLE_JSON = "application/json", "application/vnd.pypi.simple.v1+json"
BINARY = "application/octet-stream"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def releases(graph):
    return [(name, version, needs) for name, needs in graph.items() for version in VERSIONS]


def send_file(handler, data):
    """Where a store offers ranges, uv and Poetry read a wheel's metadata from its end."""
    wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", handler.headers.get("Range", ""))
    if not wanted:
        handler.reply(data, Content_Type=BINARY, Accept_Ranges="bytes")
        return
    first, last = wanted.groups()
    start = int(first) if first else max(0, len(data) - int(last))
    part = data[start:int(last) + 1 if first and last else None]
    handler.reply(part, 206, Content_Type=BINARY, Accept_Ranges="bytes",
                  Content_Range=f"bytes {start}-{start + len(part) - 1}/{len(data)}")


class Mirrors(Site):
    """Plays every one of HOSTS. It serves nothing until a `publish_` function has filled it."""

    def __init__(self):
        super().__init__()
        self.routes[None] = self.route
        self.pages, self.signatures = {}, set()

    def route(self, handler):
        page = self.pages.get(handler.headers["Host"] + unquote(urlsplit(handler.path).path))
        if page:
            page(handler)
        else:
            handler.reply(b"", 404)

    def add(self, url, page):
        self.pages[url.partition("://")[2]] = page

    def put(self, url, data, kind=BINARY):
        body = data if isinstance(data, bytes) else data.encode()
        self.add(url, lambda handler: handler.reply(body, Content_Type=kind))

    def put_in_store(self, url, data, store=f"https://{CDN}/blobs"):
        """`url` redirects to the store, with a signature that is new each time."""
        stored = f"{store}/{sha256(data)}"

        def redirect(handler):
            query = f"Expires=4102444800&Signature={secrets.token_hex(16)}%2B%3D"
            self.signatures.add((stored, query))
            handler.reply(b"", 302, Location=f"{stored}?{query}")

        def download(handler):
            if (stored, urlsplit(handler.path).query) in self.signatures:
                send_file(handler, data)
            else:
                handler.reply(b"", 403)

        self.add(url, redirect)
        self.add(stored, download)

    def was_asked_for(self, text):
        return any(text in request.path for request in self.requests)


def publish_npm(mirrors):
    for name, needs in TWO_LEAVES.items():
        url, versions = f"{NPM}/{packages.npm_name(name)}", {}
        for version in VERSIONS:
            data = packages.npm_tarball(name, version, needs)
            digest = base64.b64encode(hashlib.sha512(data).digest()).decode()
            dist = {"tarball": f"{url}/-/{name}-{version}.tgz", "integrity": f"sha512-{digest}",
                    "shasum": hashlib.sha1(data).hexdigest()}
            versions[version] = {**packages.npm_manifest(name, version, needs), "dist": dist}
            mirrors.put_in_store(dist["tarball"], data)
        mirrors.put(url, json.dumps({
            "name": packages.npm_name(name), "dist-tags": {"latest": NEWER}, "versions": versions,
            "modified": PUBLISHED, "time": dict.fromkeys(VERSIONS, PUBLISHED)}), JSON)


def python_files(name, version, needs):
    stem = f"demo_{name}-{version}"
    return {f"{stem}-py3-none-any.whl": packages.wheel(name, version, needs),
            f"{stem}.tar.gz": packages.sdist(name, version, needs)}


def simple_html(files):
    """PEP 503's page for the entries of PEP 691's."""
    links = []
    for file in files:
        digest = file.get("core-metadata")
        metadata = f' data-core-metadata="sha256={digest["sha256"]}"' if digest else ""
        links.append(f'<a href="{file["url"]}#sha256={file["hashes"]["sha256"]}"{metadata}>'
                     f'{file["filename"]}</a><br>\n')
    return f"<!DOCTYPE html>\n<html><body>\n{''.join(links)}</body></html>\n"


def simple_page(name, files):
    document = {"meta": {"api-version": "1.1"}, "name": name, "versions": VERSIONS, "files": files}

    def page(handler):
        if SIMPLE_JSON in handler.headers.get("Accept", ""):
            handler.reply(json.dumps(document).encode(), Content_Type=SIMPLE_JSON, Vary="Accept")
        else:
            handler.reply(simple_html(files).encode(), Content_Type="text/html", Vary="Accept")
    return page


def publish_pypi_release(mirrors, name, version, needs):
    """Gives the entries of its files, for the project's page."""
    files, metadata = [], packages.python_metadata(name, version, needs).encode()
    for filename, data in python_files(name, version, needs).items():
        digest = hashlib.blake2b(data, digest_size=32).hexdigest()
        folder = f"packages/{digest[:2]}/{digest[2:4]}/{digest[4:]}"
        url = f"https://files.pythonhosted.org/{folder}/{filename}"
        mirrors.add(url, functools.partial(send_file, data=data))
        files.append({"filename": filename, "url": url, "hashes": {"sha256": sha256(data)},
                      "size": len(data), "upload-time": PUBLISHED, "core-metadata": False})
        if filename.endswith(".whl"):
            mirrors.put(f"{url}.metadata", metadata)
            files[-1]["core-metadata"] = {"sha256": sha256(metadata)}
    mirrors.put(f"https://pypi.org/pypi/demo-{name}/{version}/json", json.dumps({
        "info": {"name": f"Demo_{name}", "version": version, "summary": "", "yanked": False,
                 "requires_dist": packages.python_requirements(needs), "requires_python": None},
        "urls": [{"filename": file["filename"], "url": file["url"], "digests": file["hashes"],
                  "packagetype": "bdist_wheel" if file["core-metadata"] else "sdist",
                  "size": file["size"], "upload_time_iso_8601": PUBLISHED, "yanked": False}
                 for file in files]}), JSON)
    return files


def publish_pypi(mirrors):
    for name, needs in CHAIN.items():
        files = [file for version in VERSIONS
                 for file in publish_pypi_release(mirrors, name, version, needs)]
        mirrors.add(f"https://pypi.org/simple/demo-{name}/", simple_page(f"demo-{name}", files))


def publish_pypi_mirror(mirrors):
    """Like many mirrors it has only HTML, with relative links and no separate metadata."""
    for name, needs in CHAIN.items():
        files = []
        for version in VERSIONS:
            for filename, data in python_files(name, version, needs).items():
                path = f"packages/demo-{name}/{version}/{filename}"
                mirrors.put_in_store(PYPI.removesuffix("simple") + path, data)
                files.append({"filename": filename, "url": f"../../{path}",
                              "hashes": {"sha256": sha256(data)}})
        mirrors.put(f"{PYPI}/demo-{name}/", simple_html(files), "text/html")


def publish_cargo_index(mirrors, index, downloads, put_crate):
    mirrors.put(f"{index}/config.json", json.dumps({"dl": downloads}), JSON)
    for name, needs in TWO_LEAVES.items():
        lines = []
        for version in VERSIONS:
            data = packages.crate(name, version, needs)
            put_crate(f"{downloads}/{name}/{version}/download", data)
            lines.append(json.dumps({
                "name": name, "vers": version, "cksum": sha256(data), "features": {},
                "yanked": False, "deps": [
                    {"name": other, "req": f"~{wanted}", "features": [], "optional": False,
                     "default_features": True, "kind": "normal"}
                    for other, wanted in needs.items()]}))
        folder = f"3/{name[0]}" if len(name) == 3 else f"{name[:2]}/{name[2:4]}"
        mirrors.put(f"{index}/{folder}/{name}", "\n".join(lines), "text/plain")


def publish_crates(mirrors):
    publish_cargo_index(mirrors, "https://index.crates.io", "https://static.crates.io/crates",
                        mirrors.put)


def publish_crates_mirror(mirrors):
    publish_cargo_index(mirrors, CARGO, f"https://{DOWNLOADS}/api/v1/crates", mirrors.put_in_store)


def publish_go(mirrors):
    for name, version, needs in releases(TWO_LEAVES):
        url = f"https://proxy.golang.org/{packages.go_path(name).replace('D', '!d')}/@v"
        mirrors.put(f"{url}/list", "".join(f"v{each}\n" for each in VERSIONS), "text/plain")
        mirrors.put(f"{url}/v{version}.info",
                    json.dumps({"Version": f"v{version}", "Time": PUBLISHED}), JSON)
        mirrors.put(f"{url}/v{version}.mod", packages.go_files(name, version, needs)["go.mod"],
                    "text/plain")
        mirrors.put_in_store(f"{url}/v{version}.zip", packages.go_zip(name, version, needs),
                             "https://storage.googleapis.com/proxy-golang-org-prod")


def publish_apt(mirrors):
    stanzas = []
    for name, version, needs in releases(CHAIN):
        data = packages.deb(name, version, needs)
        path = f"pool/main/{name[0]}/{name}/{name}_{packages.deb_version(version)}_all.deb"
        mirrors.put_in_store(f"{APT}/{path}", data)
        stanzas.append(packages.deb_control(name, version, needs)
                       + f"Filename: {path}\nSize: {len(data)}\nSHA256: {sha256(data)}\n")
    plain = "\n".join(stanzas).encode()
    packed = gzip.compress(plain)
    mirrors.put_in_store(f"{APT}/dists/stable/main/binary-all/by-hash/SHA256/{sha256(packed)}",
                         packed)
    mirrors.put(f"{APT}/dists/stable/Release", (
        "Suite: stable\nDate: Thu, 02 Jan 2020 03:04:05 UTC\nArchitectures: all\n"
        "Components: main\nAcquire-By-Hash: yes\nSHA256:\n"
        f" {sha256(plain)} {len(plain)} main/binary-all/Packages\n"
        f" {sha256(packed)} {len(packed)} main/binary-all/Packages.gz\n"))


def publish_maven_artifact(mirrors, name, version, needs, group="com.example"):
    stem = f"{MAVEN}/{group.replace('.', '/')}/{name}/{version}/{name}-{version}"
    pom = packages.pom(packages.maven_coordinates(name, version, group),
                       packages.maven_dependencies(needs))
    jar = packages.zipped({"marker.txt": packages.marker(name, version)})
    for url, data in (f"{stem}.pom", pom.encode()), (f"{stem}.jar", jar):
        mirrors.put_in_store(url, data)
        mirrors.put(f"{url}.sha1", hashlib.sha1(data).hexdigest(), "text/plain")


def publish_maven(mirrors):
    for release in releases(CHAIN):
        publish_maven_artifact(mirrors, *release)
    # Before 3.9, Maven adds this to the dependencies of every extension.
    publish_maven_artifact(mirrors, "plexus-utils", "1.1", {}, "org.codehaus.plexus")
