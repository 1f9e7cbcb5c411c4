"""`body` rules and graphql-query, judged by what the server receives."""
import contextlib
import gzip
import json
import random
import subprocess
import threading

import pytest

from product import find_program
from web import Http2, ask
from world import WAIT, wait_for

TOOLS = """allow:
  - host: ok.example.com
    access: write
    body:
      - {at: /params/name, allow: [search, get_*], deny: [get_secret]}
      - {at: /tools/*/type, deny: [web_*]}
"""
GRAPHQL = "allow: [{host: ok.example.com, access: write, paths: [/g], protocol: graphql-query}]"


def post(connection, body, path="/g", **headers):
    """The reason for which it is refused, or None."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return ask(connection, path, method="POST", body=body,
               **{"Content_Type": "application/json", **headers}).headers["Egress-Reason"]


def call(name):
    return {"method": "tools/call", "params": {"name": name, "arguments": {"name": "any"}}}


def test_only_listed_values_arrive_and_the_log_names_them(up, secure_site):
    sandbox = up(TOOLS)
    passed = [call("search"), [call("get_a"), {"method": "ping"}], {"tools": [{"type": "custom"}]},
              {"tools": [{"type": None}]}, {"tools": {"type": "custom", "list": [{"a": 1}]}}]
    refused = [call("delete"), call("get_secret"), call("GET_SECRET"), call(["search"]), call(1),
               call("search\0"), [call("search"), call("delete")], {"tools": {"type": "web_a"}},
               {"tools": [{"type": "custom"}, {"type": "web_search"}]}]
    assert {post(sandbox.secure(), body) for body in refused} == {"value-not-allowed"}
    assert {post(sandbox.secure(), body) for body in passed} == {None}
    assert [json.loads(request.body) for request in secure_site.requests] == passed
    assert ["/params/name=search"] in [record.get("values") for record in sandbox.records()]
    assert "/params/name is delete" in [record.get("detail") for record in sandbox.records()]


def test_json_that_a_server_could_read_otherwise_is_refused(up, secure_site):
    sandbox, good = up(TOOLS), json.dumps(call("search")).encode()
    for body, more in [
            (b'{"params": {"name": "delete", "name": "search"}}', {}), (good + good, {}),
            (b'{"params": {"name": "search", "Name": "delete"}}', {}), (good + b"\0{}", {}),
            ('{"param\u017f": {"name": "delete"}}'.encode(), {}), (b'{"params": ["delete"]}', {}),
            (b"\xef\xbb\xbf" + good, {}), (good.decode().encode("utf-16"), {}),
            (b"params=1", {}), (good, {"Content_Type": "application/x-www-form-urlencoded"}),
            (good, {"Content_Type": "application/json; charset=utf-7"}),
            (good, {"Content_Encoding": "br"}), (good, {"path": "/?params[name]=delete"}),
            (good, {"path": "/?[params][name]=delete"})]:
        assert post(sandbox.secure(), body, **more) == "bad-json", (body, more)
    assert ask(sandbox.secure(), Connection="upgrade", Upgrade="websocket").status == 426
    assert secure_site.requests == []
    assert post(sandbox.secure(), gzip.compress(good), Content_Encoding="gzip") is None
    assert Http2(sandbox.secure(protocols=["h2"])).ask(method="POST", body=good).status == 200
    assert [(request.body, request.headers["Content-Type"], request.headers["Content-Encoding"])
            for request in secure_site.requests] == [(good, "application/json", None)] * 2


def test_a_body_passes_up_to_its_stated_size(up, site):
    sandbox, limit = up(TOOLS), 32 << 20
    largest = b'["' + b"a" * (limit - 4) + b'"]'
    assert post(sandbox.connect(), largest) is None and site.requests.pop().body == largest
    assert ask(sandbox.connect(), method="POST", Content_Length=limit + 1).status == 413
    assert post(sandbox.connect(), [0] * 500_001) == "body-too-large"
    assert post(sandbox.connect(), gzip.compress(largest + b" ", 1), Content_Encoding="gzip")
    assert site.requests == []


def test_compressed_bodies_count_at_their_full_size(up, serve):
    done = threading.Event()
    serve(lambda connection: done.wait(WAIT), 80)
    sandbox, body = up(TOOLS), gzip.compress(b'["' + b"a" * (30 << 20) + b'"]', 1)
    with contextlib.ExitStack() as stack:
        stack.callback(done.set)
        for count in 1, 2:
            stack.enter_context(sandbox.connect()).sendall(
                b"POST / HTTP/1.1\r\nHost: ok.example.com\r\nContent-Encoding: gzip\r\n"
                b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            wait_for(lambda: sandbox.log.read_text().count("POST /") == count, "its record")
        assert post(sandbox.connect(), body, Content_Encoding="gzip") == "request-limit"


def test_a_checked_path_cannot_be_reached_through_a_wider_rule(up, secure_site):
    sandbox = up(GRAPHQL.replace("[{", "[{host: ok.example.com, access: write}, {"))
    assert [post(sandbox.secure(), {"query": "mutation{a}"}, path)
            for path in ["/g", "/g/", "/G", "/g/x", "/g.json", "/go"]] == [
        "not-a-query", *["ambiguous-request"] * 4, None]
    assert [request.path for request in secure_site.requests] == ["/go"]


def test_a_query_passes_and_no_other_operation_does(up, secure_site):
    sandbox, query = up(GRAPHQL), {"query": 'query Mine($a: ID) { a(b: "mutation {") ...F }\n'
                                            "fragment F on T { mutation }", "variables": {"a": 1}}
    for body, path in [
            ({"query": "mutation { a }"}, "/g"), ({"query": "{a} subscription {b}"}, "/g"),
            ([query, {"query": "#\nmutation{a}"}], "/g"), ({"id": "stored"}, "/g"),
            ({**query, "extensions": {"persistedQuery": {}}}, "/g"), ({"query": ["{a}"]}, "/g"),
            (query, "/g?query=mutation%7Ba%7D"), (b"", "/g?query=mutation+%7Ba%7D")]:
        assert post(sandbox.secure(), body, path) == "not-a-query", (body, path)
    assert secure_site.requests == []
    assert post(sandbox.secure(), query) is None
    assert ask(sandbox.secure(), "/g?query=%7B+a+%7D").status == 200
    assert [record["values"] for record in sandbox.records()
            if record.get("decision") == "allow" and "values" in record] == [
        ["query Mine"], ["query"]]


def mutate(chance, text, pieces):
    for _ in range(chance.choice([0, 1, 1, 2, 3])):
        at = chance.randrange(len(text) + 1)
        text = text[:at] + chance.choice(pieces) + text[at + chance.choice([0, 0, 1, 4]):]
    return text


def send_all(sandbox, site, bodies):
    """Gives what the server received."""
    site.routes[None] = lambda handler: handler.reply(b"")
    address = sandbox.resolve("ok.example.com")
    for body in bodies:
        with sandbox.dial(address, 80) as connection:
            post(connection, body)
    return [request.body for request in site.requests]


def read_by_node(script, texts, *argv):
    return json.loads(subprocess.check_output(
        ["node", "-e", "const read = %s; console.log(JSON.stringify(JSON.parse("
         "require('fs').readFileSync(0, 'utf8')).map(read)))" % script, *argv],
        input=json.dumps(texts).encode(), timeout=60))


def test_other_parsers_find_only_allowed_names_in_the_json_that_passes(up, site):
    chance = random.Random(8259)
    keys = ["name", "name", "Name", "n\\u0061me", "nam\u0435", "name\\u0000", "name ", "other"]
    names = ["search", "search", "s\\u0065arch", "delete", "search\\u0000", "\\ud800", "Search"]
    pieces = ['"', "\\", ",", "{", "}", "[", "]", ":", "\0", "\ufeff", "/**/", "\n", "\t", "1e999",
              '"name":"delete",', ',"params":{"name":"delete"}', "'"]

    def draw():
        members = ",".join(f'"{chance.choice(keys)}":"{chance.choice(names)}"'
                           for _ in range(chance.choice([1, 1, 2])))
        return '{"id":1,"%s":{%s}}' % (chance.choice(["params"] * 4 + ["PARAMS"]), members)

    passed = send_all(up(TOOLS.replace(", get_*", "")), site, [mutate(
        chance, chance.choice([draw(), draw(), f"[{draw()},{draw()}]"]), pieces).encode()
        for _ in range(2500)])

    def lenient(pairs):
        """Keys match in any case, and each of two that match is kept."""
        return {key: [value for given, value in pairs if given.casefold() == key]
                for key in ("params", "name")}

    def as_list(value):
        return value if isinstance(value, list) else [value]

    found = [name for body in passed for one in as_list(json.loads(body, object_pairs_hook=lenient))
             if isinstance(one, dict) for params in one["params"] if isinstance(params, dict)
             for name in params["name"]]
    by_node = read_by_node("text => [JSON.parse(text)].flat().map(one => one?.params?.name ?? [])",
                           [body.decode() for body in passed])
    by_jq = subprocess.check_output(["jq", "-c", "[.] | flatten[] | .params?.name? // empty"],
                                    input=b"\n".join(passed), timeout=60).split()
    assert set(found) == {name for one in by_node for name in one if name != []} == {"search"}
    assert set(by_jq) == {b'"search"'} and 50 < len(found) and len(passed) < 1500


def test_graphql_js_finds_only_queries_in_what_passes(up, site, programs):
    chance = random.Random(2021)
    definitions = ["{a}", 'query Q($v: In = {a: "}"}) @d(a: [1]) {a(b: "\\"{") {c}}', "query{a}",
                   '{a(b: """ } " \\""" mutation {a} """)}', "fragment F on T {mutation}",
                   '{a(b: """x""")}', "# mutation {a}\n", "mutation M {a}", "subscription {a}"]
    pieces = ['"', '"""', "\\", "#", "\n", "\r", "\u2028", "{", "}", "(", ")", ",", " mutation {a}",
              "\ufeff", "\0", "@", "1", "query ", "\\u0022"]
    documents = [mutate(chance, " ".join(chance.choices(definitions, k=chance.choice([1, 2, 3]))),
                        pieces) for _ in range(2500)]
    passed = {json.loads(body)["query"] for body in send_all(
        up(GRAPHQL), site, [{"query": document} for document in documents])}
    parse = """text => {
        try { return require(process.argv[1]).parse(text).definitions.map(
            one => one.operation ?? one.kind) } catch { return [] } }"""
    library = find_program(programs, "npm/node_modules/graphql")
    kinds = dict(zip(documents, read_by_node(parse, documents, library)))
    assert {kind for one in passed for kind in kinds[one]} == {"query", "FragmentDefinition"}
    assert sum("mutation" in one for one in kinds.values()) > 100
    plain = {document for document in documents if kinds[document]
             and set(kinds[document]) <= {"query", "FragmentDefinition"}
             and not any(odd in document for odd in ['"""', "\r", "\u2028", "\ufeff", "\0"])}
    assert len(plain) > 50 and plain <= passed


@pytest.mark.parametrize("keys, message", [
    ("access: read, body: {at: /a, allow: [b]}", "write"),
    ("access: write, body: {at: a.b, allow: [b]}", "not a JSON pointer"),
    ("access: write, body: {at: /a}", "allow or deny"),
    ("access: write, protocol: graphql-query", "paths"),
    ("access: write, refs: [refs/heads/a]", "git-push"),
    ("access: write, protocol: git-push, refs: [main]", "refs/heads/main")])
def test_a_limit_that_would_limit_nothing_is_refused(user, keys, message):
    policy = user.write("p.yaml", f"allow: [{{host: a.test, {keys}}}]")
    result = user.run("egress", "check", policy)
    assert result.returncode == 1 and message in result.stderr
