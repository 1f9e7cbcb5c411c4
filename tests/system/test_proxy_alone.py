"""`egress proxy`: the proxy with no fence of ours."""
import json
import signal

import pytest

from world import STRANGER, sh


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_curl_through_it(user, site, secure_site, capture, authority, dns, ending):
    dns.records["other.example.com"] = dns.records["ok.example.com"]
    with user.start("egress", "proxy", "--read", "ok.example.com", "--allow", "other.example.com",
                    "--listen", "3128", "--ca", "ca.pem", "--log", "log") as proxy:
        try:
            info = json.loads(proxy.stdout.readline())

            def status(*argv):
                return user.run("curl", "-so", "/dev/null", "-w", "%{http_connect} %{http_code}",
                                "-x", info["proxy"], *argv).stdout

            assert info["certificate"] == (user.folder / "ca.pem").read_text()
            assert "127.0.0.1:3128" in sh("ss", "-ltn")
            assert status("http://ok.example.com/") == "000 200"
            assert status("--cacert", "ca.pem", "https://ok.example.com/") == "200 200"
            assert status("--cacert", "ca.pem", "-dTOKEN", "https://ok.example.com/") == "200 403"
            assert status("--cacert", authority.certificate,
                          "https://other.example.com/") == "200 200"
            assert status("https://no.test/") == "403 000"
            assert status(f"http://{STRANGER}/") == status(info["proxy"]) == "000 403"
            proxy.send_signal(ending)
            assert proxy.wait(20) == 0 and "no.test:443: no rule" in proxy.stderr.read()
        finally:
            proxy.kill()
    assert not capture.reached(STRANGER) and not secure_site.saw("TOKEN")
    events = [json.loads(line)["event"] for line in (user.folder / "log").read_text().splitlines()]
    assert (events[0], events[-1]) == ("start", "stop")


@pytest.mark.parametrize("policy, flags, cause", [
    ("", [], "where to listen"), ("", ["--listen", "localhost:1"], "ADDRESS:PORT"),
    ("", ["--listen", "203.0.113.1:3128"], "that this host has"),
    ("allow: [host_port: 1]", ["--listen", "3128"], "no sandbox")])
def test_bad_input_starts_nothing(user, policy, flags, cause):
    result = user.run("egress", "proxy", "-p", user.write("p.yaml", policy), *flags)
    assert result.returncode == 125 and cause in result.stderr
