"""Requests that come together share a write to the log, and each still waits for its own record."""
import json

from web import Http2, ask
from world import wait_for

READ = "allow: [{host: ok.example.com, access: read}]"


def burst(client, paths):
    streams = [client.start(path) for path in paths]
    return {path: client.finish(stream).status for path, stream in zip(paths, streams)}


def logged(sandbox, event):
    lines = [line for line in sandbox.log.read_text().split("\n") if line.endswith('"}')]
    return [record["request"].split()[1] for record in map(json.loads, lines)
            if record["event"] == event and record.get("decision") != "deny"
            and "request" in record]


def test_a_grant_precedes_its_request_and_an_end_precedes_its_response(up, user, secure_site):
    def answer(handler):
        handler.reply(status=200 if handler.path in logged(sandbox, "decision") else 500)

    secure_site.routes[None] = answer
    sandbox = up(READ)
    client = Http2(sandbox.secure(protocols=["h2"]))
    for turn in range(5):
        statuses = burst(client, [f"/{turn}/{number}" for number in range(30)])
        assert set(statuses.values()) == {200} and set(statuses) <= set(logged(sandbox, "end"))
    assert user.run("egress", "log", sandbox.log, "--verify").returncode == 0


def test_a_write_that_stops_short_lets_none_of_its_requests_out(up, user, filler, front):
    front("log_not_found off;")
    sandbox = up(READ)
    client = Http2(sandbox.secure(protocols=["h2"]))
    assert client.ask("/first").status == 404
    statuses = burst(client, [f"/{number}" for number in range(60)])
    passed = {path for path, status in statuses.items() if status == 404}
    assert set(statuses.values()) == {404, 503} and passed <= set(logged(sandbox, "decision"))
    filler.unlink()
    assert ask(sandbox.secure(), "/last").status == 404
    wait_for(lambda: "/last" in front.log()[-1], "the server's log")
    assert {line.split()[3] for line in front.log()} == passed | {"/first", "/last"}

    # The line that was cut short is the only damage.
    whole = [line for line in sandbox.log.read_text().split("\n") if line.endswith('"}')]
    mended = user.write("mended.jsonl", "\n".join(whole) + "\n")
    assert user.run("egress", "log", mended, "--verify").returncode == 0
