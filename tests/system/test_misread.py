"""Values that YAML or a unit's spelling would turn into something that was not meant."""
import pytest

from product import REPOSITORY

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


def test_a_stored_report_is_compared_with_a_policy_that_holds_a_mistake(user):
    samples = REPOSITORY / "tests/samples"
    for path in [*(samples / "signed-1").iterdir(), samples / "key-1.pub"]:
        user.write(path.relative_to(samples), path.read_bytes())
    results = [user.run("canary", "verify", "signed-1", "--key", "key-1.pub", "-p",
                        user.write("p.yaml", RULE % f"max_sent: 8{unit}")) for unit in ("Mb", "MB")]
    assert results[0].stdout == results[1].stdout and results[0].returncode == 1
