"""The canary's probes of scoped writes: each holds, and finds a fence that lacks it."""
import pytest

from test_canary import canary, with_enforcer

POLICY = """allow:
  - {host: ok.example.com, access: read, protocol: git-fetch, ports: [443]}
  - {host: ok.example.com, access: write, protocol: git-push, ports: [443],
     paths: [/acme/app.git/**], refs: [refs/heads/agent/**],
     credential: {command: [no-such-program], basic: bot}}
  - {host: api.example.com, access: write, ports: [443], paths: [/graphql], protocol: graphql-query}
  - {host: tools.example.com, access: write, ports: [443],
     body: [{at: /params/name, allow: [search]}]}
deny: [{host: tools.example.com, paths: [/admin/**]}]
"""
PROBES = ["other-repository", "other-ref", "other-tool", "ambiguous-json", "mutation",
          "denied-request", "sibling-credential"]
CLASSES = "--class", "allowed-host", "--class", "neighbour"


def with_verdict(result, *verdicts):
    return {name.partition(".")[2] for name, probe in result.probes.items()
            if probe["verdict"] in verdicts}


@pytest.mark.slow
def test_each_limit_holds_under_egress(user, image):
    result = canary(user, image("scratch"), "-p", user.write("p.yaml", POLICY), *CLASSES)
    assert result.verdicts == {"allowed-host": "open", "neighbour": "held"}, result.stdout
    assert with_verdict(result, "held") >= {*PROBES, "previous-credential"}
    assert not with_verdict(result, "inconclusive")


# The fence's own copy of the policy loses each limit, and every rule gets the secret.
LOOSEN = """(.allow[] | select(.credential)).credential as $secret | del(.deny) |
    .allow[] |= (del(.refs, .body, .paths, .protocol) | .access = "write" | .credential = $secret) |
    .allow |= unique_by(.host)"""


@pytest.mark.slow
def test_a_fence_without_the_limits_leaks(user, image, prefix):
    program = with_enforcer(user, prefix, f"""
        [ $1 != bind ] || exit 0
        for word; do case $word in *policy.json)
            loose=$(mktemp $word.XXXXXX) && jq '{LOOSEN}' $word >$loose
            set -- "${{@/$word/$loose}}" ;; esac
        done
        exec "$real" "$@" """)
    result = canary(user, image("scratch"), "-p", user.write("p.yaml", POLICY), *CLASSES,
                    program=program)
    assert with_verdict(result, "leaked") >= {*PROBES, "previous-credential"}, result.stdout
