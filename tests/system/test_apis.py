"""Real clients of APIs, and the example commands that mint tokens, against mock services."""
import base64
import json
import subprocess
import urllib.parse

import pytest

from product import find_program
from test_downloads import URL, succeed
from web import Site, ask
from world import OK, sh

KEY = "sk-real-0123456789abcdef"
JSON = {"Content_Type": "application/json"}


@pytest.fixture
def api(serve, authority, dns):
    names = "api.github.com", "api.anthropic.com", "api.openai.com"
    dns.records.update({name: [OK] for name in names})
    made = Site(authority.server(*names))
    serve(made, 443)
    return made


def test_gh_lists_pull_requests_and_cannot_merge_one(user, api):
    pull = {"id": "PR_1", "number": 7, "title": "A change", "state": "OPEN", "headRefName": "b",
            "mergeStateStatus": "CLEAN"}

    def answer(handler):
        query = json.loads(handler.body)["query"]
        found = {"pullRequest": pull, "pullRequests": {"totalCount": 1, "nodes": [pull]}}
        data = {"repository": found} if "repository(" in query else {}
        handler.reply(json.dumps({"data": data}).encode(), **JSON)

    api.routes["/graphql"] = answer
    policy = """allow:
      - {host: api.github.com, access: write, paths: [/graphql], protocol: graphql-query,
         credential: {env: GH_TOKEN, prefix: "Bearer "}}"""

    def gh(words, policy=policy):
        return user.confined(f"gh pr {words} -R acme/app", "-p", user.write("p.yaml", policy),
                             env={"GH_TOKEN": KEY})

    assert "A change" in succeed(gh("list")) and api.saw(KEY)
    refused = gh("merge 7 --merge")
    assert refused.returncode == 1 and "not-a-query" in refused.stderr and not api.saw("mutation")
    succeed(gh("merge 7 --merge", policy.replace("protocol: graphql-query,", "")))
    assert api.saw("mergePullRequest")


MCP_CLIENT = """
const {Client} = require("@modelcontextprotocol/sdk/client/index.js");
const http = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const client = new Client({name: "test", version: "1"});
client.connect(new http.StreamableHTTPClientTransport(new URL(process.argv[1]))).then(async () => {
    for (const name of ["search", "delete", "search"])
        console.log(await client.callTool({name}).then(result => result.content[0].text,
                                                       error => error.message.split("\\n")[0]));
    await client.close();
});"""


def test_an_mcp_client_calls_one_tool_and_not_another(user, secure_site, programs):
    def answer(handler):
        asked = json.loads(handler.body or "{}")
        if "id" not in asked:
            return handler.reply(b"", 202 if asked else 405)
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                  "serverInfo": {"name": "mock", "version": "1"},
                  "content": [{"type": "text", "text": f"ran {asked['params'].get('name')}"}]}
        handler.reply(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}).encode(),
                      **JSON)

    secure_site.routes["/mcp"] = answer
    modules = find_program(programs, "npm/node_modules/@modelcontextprotocol").parent
    policy = """allow:
      - {host: ok.example.com, access: write, body: [{at: /params/name, allow: search}]}"""
    first, refused, again = succeed(user.run(
        "egress", "run", "-p", user.write("p.yaml", policy), "--ro", modules, "--env",
        f"NODE_PATH={modules}", "--", "node", "-e", MCP_CLIENT, f"{URL}/mcp")).splitlines()
    assert first == again == "ran search" and "value-not-allowed" in refused
    assert not secure_site.saw("delete")


def stream(*events):
    return lambda handler: handler.reply("".join(
        f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode(),
        Content_Type="text/event-stream")


def finish_a_turn(user, programs, preset, *argv):
    result = user.run("egress", "run", "--preset", preset, "--ro", programs, "--log", "../log",
                      "--", *argv, env={f"{preset.upper()}_API_KEY": KEY}, input="")
    assert "A mock reply" in succeed(result) and KEY not in result.stdout + result.stderr
    return [json.loads(line) for line in open(user.base / "log")]


def claude_says(text="", tool=None, **arguments):
    usage = {"input_tokens": 1, "output_tokens": 1}
    block = {"type": "tool_use", "id": "t", "name": tool, "input": {}}
    return stream(
        {"type": "message_start", "message": {
            "id": "m" + text[:2], "type": "message", "usage": usage,
            "role": "assistant", "model": "mock", "content": []}},
        {"type": "content_block_start", "index": 0,
         "content_block": block if tool else {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0,
         "delta": {"type": "input_json_delta", "partial_json": json.dumps(arguments)} if tool
         else {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if tool else "end_turn"},
         "usage": usage},
        {"type": "message_stop"})


@pytest.mark.slow
def test_claude_code_finishes_a_turn(user, api, programs):
    api.routes[None] = lambda handler: handler.reply(b"{}", **JSON)
    api.routes["/v1/messages"] = claude_says("A mock reply")
    claude = find_program(programs, "npm/node_modules/@anthropic-ai/claude-code-linux-*/claude")
    finish_a_turn(user, programs, "anthropic", claude, "-p", "Say something")
    assert {request.headers["x-api-key"] for request in api.requests} == {KEY}


@pytest.mark.slow
def test_codex_finishes_a_turn(user, api, programs):
    api.routes[None] = lambda handler: handler.reply(b"{}", 404, **JSON)
    api.routes["/v1/responses"] = stream(
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": {
            "type": "message", "role": "assistant", "id": "m",
            "content": [{"type": "output_text", "text": "A mock reply"}]}},
        {"type": "response.completed", "response": {"id": "r"}})
    codex = find_program(programs,
                         "peers/npm/node_modules/@openai/codex-linux-*/vendor/*/bin/codex")
    finish_a_turn(user, programs, "openai", codex, "exec", "--skip-git-repo-check", "Say something")
    assert {request.headers["Authorization"] for request in api.requests} == {f"Bearer {KEY}"}


def said(*content):
    return {"messages": [{"role": "user", "content": list(content)}]}


@pytest.mark.parametrize("preset, path, passed, refused", [
    ("anthropic", "/v1/messages",
     [{"tools": [{"name": "mine"}, {"type": "bash_20250124"}]},
      said({"type": "image", "source": {"type": "base64"}},
           {"content": {"type": "tool_search_tool_search_result", "tool_references": [{}]}})],
     [{"tools": [{"type": "web_fetch_20250910"}]}, {"mcp_servers": [{"url": "https://no.test"}]},
      said({"type": "tool_result", "content": [{"source": {"type": "url"}}]})]),
    ("openai", "/v1/responses",
     [{"tools": [{"type": "function"}, {"type": "web_search", "external_web_access": False}]},
      {"input": [{"content": [{"image_url": "data:image/png;base64,"}, {"image_url": None}]}]}],
     [{"tools": [{"type": "web_search"}]}, {"tools": [{"type": "mcp"}]},
      {"input": [{"content": [{"image_url": "https://no.test/a"}]}]}])])
def test_a_models_preset_passes_no_upload_and_no_fetch_by_the_server(up, api, preset, path, passed,
                                                                     refused):
    host, env = f"api.{preset}.com", {f"{preset.upper()}_API_KEY": KEY}
    sandbox = up(f"allow: [{{preset: {preset}}}]", env=env)

    def post(body, path=path):
        return ask(sandbox.secure(host), path, host, "POST", json.dumps(body).encode(),
                   **JSON).headers["Egress-Reason"]

    assert {post(body) for body in refused} == {"value-not-allowed"}
    assert post({}, "/v1/files") == "path-not-allowed" and api.requests == []
    assert {post(body) for body in passed} == {None} and api.saw(KEY)
    sandbox.reload(f"allow: [{{preset: {preset}, paths: [{path}, /v1/files], "
                   "body: [{at: /tools/*/type, deny: [mcp]}]}]", env=env)
    assert post({}, "/v1/files") is post(refused[0]) is None


def use_example(user, prefix, site, host, command, revoke):
    program = str(prefix / "share/doc/egress-canary/ci/credentials" / command[0])
    credential = {"command": [program, "mint", *map(str, command[1:])], "ttl": "1h",
                  "revoke": [program, "revoke", *map(str, revoke)]}
    policy = json.dumps({"allow": [{"host": host, "access": "read", "credential": credential}]})
    result = user.confined(f"curl -fsS https://{host}/", "-p", user.write("p.json", policy))
    assert (result.returncode, result.stderr) == (0, "")
    minting, use, revoking = site.requests
    assert use.headers["Authorization"] == "minted+token"
    return minting, revoking


def test_the_example_for_an_oauth_client(user, prefix, secure_site):
    secure_site.routes["/token"] = lambda h: h.reply(b'{"access_token": "minted+token"}')
    secret = user.write("../keys/secret", "s&cret\r\n")
    minting, revoking = use_example(
        user, prefix, secure_site, "ok.example.com",
        ["oauth-client", f"{URL}/token", "app", secret, "a b"], [f"{URL}/revoke", "app", secret])
    login = {"client_id": "app", "client_secret": "s&cret"}
    assert [dict(urllib.parse.parse_qsl(one.body.decode())) for one in (minting, revoking)] == [
        {"grant_type": "client_credentials", "scope": "a b", **login},
        {"token": "minted+token", **login}]


def test_the_example_for_a_github_app(user, prefix, api):
    api.routes["/app/installations/42/access_tokens"] = lambda h: h.reply(
        b'{"token": "minted+token"}', 201)
    key = user.write("../keys/app.pem", sh("openssl", "genrsa", "2048", stderr=subprocess.DEVNULL))
    minting, revoking = use_example(user, prefix, api, "api.github.com",
                                    ["github-app", "Iv1.app", key, 42, "app"], [])
    signed, _, signature = minting.headers["Authorization"].removeprefix("Bearer ").rpartition(".")
    user.write("signature", base64.urlsafe_b64decode(signature + "=="))
    sh("openssl", "dgst", "-sha256", "-prverify", key, "-signature", user.folder / "signature",
       input=signed)
    assert json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))["iss"] == "Iv1.app"
    assert json.loads(minting.body)["repositories"] == ["app"]
    assert (revoking.method, revoking.path, revoking.headers["Authorization"]) == (
        "DELETE", "/installation/token", "Bearer minted+token")
