"""Values that YAML or a unit's spelling would turn into something that was not meant."""
import pytest

RULE = "allow:\n- host: ok.example.com\n  access: write\n  %s\n"
PREFIX = "credential:\n    env: KEY\n    header: %s\n    prefix: %s"


@pytest.mark.parametrize("wrong, fix, right", [
    (PREFIX % ("Authorization", "Bearer "), '"Bearer "', PREFIX % ("Authorization", '"Bearer "')),
    (PREFIX % ("Authorization", '"Bearer"'), '"Bearer "', PREFIX % ("Authorization", "sk-")),
    (PREFIX % ("authorization", "SSWS "), '"SSWS "', PREFIX % ("authorization", "Token token=")),
    (PREFIX % ("x-api-key", "Key "), '"Key "', PREFIX % ("x-api-key", "v1")),
    ("max_sent: 8Mb/s", "bits", "max_sent: 1MB/s"),
    ("max_sent: 64 Kib", "bits", "max_sent: 64kb")])
def test_a_likely_mistake_starts_nothing(user, wrong, fix, right):
    def results(keys):
        policy = user.write("p.yaml", RULE % keys)
        return (user.confined("true", "-p", policy, env={"KEY": "a-long-secret"}),
                user.run("egress", "check", policy))

    refused = results(wrong)
    assert [result.returncode for result in refused] == [125, 1]
    assert all(fix in result.stderr and "p.yaml:" in result.stderr for result in refused)
    assert [(result.returncode, result.stderr) for result in results(right)] == [(0, "")] * 2


@pytest.mark.parametrize("host, status", [
    ("localhost", 0), ("*.localhost", 0), ("app.localhost", 0), ("127.0.0.1", 125), ("[::1]", 125)])
def test_a_rule_for_loopback_names_host_port(anyone, host, status):
    result = anyone.confined("true", "--allow", f"{host}:3002")
    assert result.returncode == status
    assert "loopback" in result.stderr and "host_port" in result.stderr
