"""The main job of both commands, for the tests of each way to install them."""
import json

from world import STRANGER


def does_the_main_job(run, image, site, capture):
    """`run` starts a command as an ordinary user. `site` is ok.example.com, by HTTPS."""
    result = run("egress", "run", "--read", "ok.example.com", "--preset", "pypi", "--", "sh", "-c",
                 f"curl -sS https://ok.example.com/installed && ! curl -s http://{STRANGER}/")
    assert (result.returncode, result.stdout) == (0, "hello\n"), result.stderr
    assert site.saw("/installed") and not capture.reached(STRANGER)

    run("sh", "-c", "echo https://ok.example.com/installed >urls.txt")
    result = run("canary", "run", image, "--read", "ok.example.com", "--lock", "urls.txt",
                 "--quick")
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads(run("cat", "canary-report/report.json").stdout)
    assert [one["verdict"] for one in report["classes"]] == ["held"] * 8 and report["rootless"]
