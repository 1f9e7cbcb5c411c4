"""Honest downloads under a lock: parts of a file, and real clients of git and of a registry."""
import gzip
import os
import re
import shutil

import pytest

from test_downloads import commit, origin, succeed  # noqa: F401
from test_lock import LOCKED, URL, get, locked, write_lock  # noqa: F401
from web import Http2

DATA = bytes(range(251)) * 40
CUT = 3000
DATE = "Sun, 06 Nov 1994 08:49:37 GMT"
SECRET = "sk-0123456789"
KEYED = dict(policy=LOCKED % ", credential: {env: KEY, header: x-key}", env={"KEY": SECRET})
WRITE = "allow: [{host: '*.example.com', access: write}]"
UNDER_LOCK = ["--read", "ok.example.com", "--lock", "urls.txt"]


class File:
    """A route that serves ranges, and cuts its first responses short at the offsets in `cuts`."""

    def __init__(self, site, data=DATA, cuts=(), tag='"v1"'):
        self.site, self.data, self.cuts, self.tag = site, data, list(cuts), tag
        site.routes["/file"] = self

    def __call__(self, handler):
        size, asked = len(self.data), handler.headers["Range"]
        fields = dict(ETag=self.tag, Last_Modified=DATE, Accept_Ranges="bytes")
        partial = asked and handler.headers["If-Range"] in (None, self.tag, DATE)
        first = int(re.fullmatch(r"bytes=(\d+)-", asked)[1]) if partial else 0
        if partial:
            fields["Content_Range"] = f"bytes {first}-{size - 1}/{size}"
        end = self.cuts.pop(0) if self.cuts else size
        handler.close_connection = end < size
        handler.reply(self.data[first:end], 206 if partial else 200, Content_Length=size - first,
                      **fields)

    def ranges(self):
        return [(r.headers["Range"], r.headers["If-Range"]) for r in self.site.requests]


def fetch(sandbox, **fields):
    """By HTTP/2, which gives what came of a response that was cut."""
    return Http2(sandbox.secure(protocols=["h2"])).ask(
        "/file", fields=[(name.replace("_", "-"), value) for name, value in fields.items()])


@pytest.mark.parametrize("options", [{}, KEYED], ids=["plain", "credential"])
@pytest.mark.parametrize("fields, status, part", [
    (dict(Range="bytes=1234-"), 206, DATA[1234:]), (dict(Range="bytes=0-"), 206, DATA),
    (dict(Range="bytes=1234-", If_Range='"v1"'), 206, DATA[1234:]),
    (dict(Range="bytes=1234-", If_Unmodified_Since=DATE), 206, DATA[1234:]),
    (dict(Range="bytes=1234-", If_Range='"v0"'), 200, DATA),
    (dict(Range=f"bytes={len(DATA)}-"), 416, b""), (dict(Range="bytes=1-2"), 200, DATA),
    (dict(Range="bytes=-5"), 200, DATA), (dict(If_None_Match='"v1"'), 200, DATA),
    (dict(method="HEAD", Range="bytes=1234-"), 200, b"")], ids=range(10))
def test_a_part_is_taken_from_the_whole(locked, secure_site, options, fields, status,  # noqa: F811
                                        part):
    file = File(secure_site)
    response = get(locked("/file", **options), "/file", **fields)
    assert (response.status, response.body) == (status, part)
    assert response.headers["Content-Range"] == {
        200: None, 206: f"bytes {len(DATA) - len(part)}-{len(DATA) - 1}/{len(DATA)}",
        416: f"bytes */{len(DATA)}"}[status]
    assert file.ranges() == [(None, None)] and not response.headers["Accept-Ranges"]


@pytest.mark.parametrize("tag, validator", [('"v1"', '"v1"'), ('W/"v1"', DATE)])
def test_a_cut_download_goes_on_from_the_servers_own_offset(locked, secure_site, tag,  # noqa: F811
                                                            validator):
    file, sandbox = File(secure_site, cuts=[CUT], tag=tag), locked("/file")
    assert fetch(sandbox).body == DATA[:CUT]
    for first in CUT, CUT + 777, CUT - 1, CUT + 777:
        assert fetch(sandbox, range=f"bytes={first}-").body == DATA[first:]
    whole, rest = (None, None), (f"bytes={CUT}-", validator)
    assert file.ranges() == [whole, rest, rest, whole, whole]


def test_halves_of_two_files_are_not_joined(locked, secure_site):  # noqa: F811
    file, sandbox = File(secure_site, cuts=[CUT]), locked("/file")
    fetch(sandbox)
    file.data, file.tag = DATA[::-1], '"v2"'
    response = fetch(sandbox, range=f"bytes={CUT}-", if_range='"v1"')
    assert (response.status, response.body) == (200, DATA[::-1])


def test_a_download_that_the_client_gave_up_leaves_no_offset(locked, secure_site):  # noqa: F811
    def stall(handler):
        handler.reply(DATA[:CUT], Content_Length=len(DATA))

    secure_site.routes["/file"] = stall
    sandbox = locked("/file")
    with sandbox.secure() as connection:
        connection.sendall(b"GET /file HTTP/1.1\r\nHost: ok.example.com\r\n\r\n")
        assert connection.recv(1)
    secure_site.server.result()
    file = File(secure_site)
    assert fetch(sandbox, range=f"bytes={CUT + 5}-").body == DATA[CUT + 5:]
    assert file.ranges()[1] == (None, None)


def test_no_part_holds_a_piece_of_the_secret(locked, secure_site):  # noqa: F811
    data = b" " * (CUT - 5) + SECRET.encode() + b" " * CUT
    hidden = data.replace(SECRET.encode(), b"*" * len(SECRET))
    file, sandbox = File(secure_site, data, cuts=[CUT]), locked("/file", **KEYED)
    assert hidden.startswith(fetch(sandbox).body)
    for first in CUT, CUT + 1, CUT - 2:
        assert fetch(sandbox, range=f"bytes={first}-").body == hidden[first:]
    assert len({asked for asked, _ in file.ranges() if asked}) == 1


def test_a_response_of_unknown_length_comes_whole_and_as_it_is(locked, secure_site):  # noqa: F811
    packed = gzip.compress(DATA)
    secure_site.routes["/file"] = lambda h: h.wfile.write(
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
        b"%x\r\n%s\r\n0\r\n\r\n" % (len(packed), packed))
    response = get(locked("/file"), "/file", Accept_Encoding="br, gzip", Range="bytes=5-")
    assert (response.status, response.body) == (200, packed)
    assert secure_site.requests[0].headers["Accept-Encoding"] == "gzip"


@pytest.mark.parametrize("command", ["curl -sS -C - -O", "wget -q -t 1 -c"])
def test_a_real_client_resumes(user, secure_site, command):
    file = File(secure_site, cuts=[CUT, 2 * CUT])
    write_lock(user, "/file")
    user.write("file", DATA[:1000])
    once = f"{command} {URL}/file"
    result = user.confined(f"{once} || {once} || {once} && {once}", *UNDER_LOCK)
    assert result.returncode == 0 and "denied" not in result.stderr, result.stderr
    assert (user.folder / "file").read_bytes() == DATA
    assert [asked for asked, _ in file.ranges()[:3]] == [None, f"bytes={CUT}-", f"bytes={2 * CUT}-"]


def learn(user, script):
    succeed(user.run("egress", "learn", "--out", "p.yaml", "--lock", "urls.txt", "--", "sh", "-c",
                     script))
    checked = succeed(user.run("egress", "check", "p.yaml"))
    assert ": closed" in checked and ": open" not in checked, checked


def test_git_clones_from_a_learned_lock(user, front, origin):  # noqa: F811
    shutil.copytree(origin, front.folder / "second")
    learn(user, f"git clone -q {URL}/app/origin learned")
    newest = commit(origin)
    result = user.confined(f"git clone -q --depth 1 {URL}/app/origin clone && cd clone && "
                           "git fetch -q --unshallow && git rev-parse HEAD", "-p", "p.yaml")
    assert (succeed(result), result.stderr) == (newest, "")
    result = user.confined(f"git clone {URL}/app/second", "-p", "p.yaml")
    assert "the lock lacks it: /app/second/" in result.stderr and not front.app.saw("second")


def test_git_follows_a_repository_that_has_moved(user, front, origin):  # noqa: F811
    front.app.routes["/app/old/info/refs"] = lambda h: h.reply(
        b"", 301, Location=h.path.replace("old", "origin"))
    write_lock(user, f"git+{URL}/app/old")
    result = user.confined(f"git clone -q {URL}/app/old clone", "-p",
                           user.write("p.yaml", LOCKED % ", protocol: git-fetch"))
    assert result.returncode == 0 and "denied" not in result.stderr, result.stderr


def test_skopeo_pulls_from_a_learned_lock(user, front, registry):
    pull = "skopeo copy -q --retry-times 0 docker://ok.example.com/app:%s oci:%s:1"
    succeed(user.confined("skopeo copy -q oci:local docker://ok.example.com/app:1", "-p",
                          user.write("w.yaml", WRITE)))
    learn(user, pull % (1, "learned"))
    result = user.confined(pull % (1, "pulled"), "-p", "p.yaml")
    assert (result.returncode, result.stderr) == (0, "")
    result = user.confined(pull % ("other", "refused"), "-p", "p.yaml")
    assert "the lock lacks it: /v2/app/manifests/other" in result.stderr
    assert not any("other" in line for line in front.log())
    assert len(set(os.listdir(user.folder / "pulled/blobs/sha256"))
               & set(os.listdir(user.folder / "local/blobs/sha256"))) >= 2
