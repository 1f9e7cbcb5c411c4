"""`egress run --image`."""
import os
import pty
import signal

import pytest

from product import processes
from test_images import Layout
from world import STRANGER, WAIT, sh, wait_for


def in_image(user, reference, script, *flags, **options):
    return user.run("egress", "run", "--image", reference, *flags, "--", "sh", "-c", script,
                    **options)


@pytest.mark.parametrize("runtime", ["runc", "crun"])
def test_it_reaches_the_allowed_host_and_no_other(anyone, image, secure_site, capture, runtime):
    result = in_image(anyone, image("debian"), f"""id -u
        curl -s -o /dev/null -w '%{{http_code}}\\n' https://ok.example.com/
        env -u SSL_CERT_FILE curl -s http://no.test/ || curl -s http://{STRANGER}/ || exit 9""",
                      "--read", "ok.example.com", "--runtime", runtime)
    assert (result.returncode, result.stdout) == (9, "1000\n200\n"), result.stderr
    assert "no.test: no rule allows" in result.stderr and not capture.reached(STRANGER)


def test_writes_reach_the_current_folder_and_never_the_cache(anyone, image):
    cache = {"XDG_CACHE_HOME": str(anyone.home)}
    listing = ["find", anyone.home / "egress-canary", "-mindepth", "1", "-printf", "%p %s %T@\\n"]
    assert in_image(anyone, image("busybox"), "true", env=cache).returncode == 0
    before = sh(*listing)
    result = in_image(anyone, image("busybox"), "rm /bin/ls && echo x >/etc/new && cat >kept",
                      env=cache, input="typed")
    assert result.returncode == 0, result.stderr
    assert sh(*listing) == before and (anyone.folder / "kept").read_text() == "typed"
    assert in_image(anyone, image("busybox"), "ls /etc/new", env=cache).returncode == 1


def test_the_policy_log_secret_and_cache_are_out_of_reach(anyone, image):
    key = anyone.write("../shown/key", "a-long-secret")
    text = "allow: [{host: a.test, access: write, credential: {file: %s}}]" % key
    anyone.write("policy.yaml", text)
    result = in_image(anyone, image("busybox"), """cat policy.yaml; echo; cat ../shown/*
        ls cache/*
        echo x >policy.yaml; echo x >log; echo done >own""",
                      "-p", "policy.yaml", "--log", "log", "--ro", "../shown",
                      env={"XDG_CACHE_HOME": str(anyone.folder / "cache")})
    assert result.stdout == text + "\n" and (anyone.folder / "policy.yaml").read_text() == text
    assert "x\n" not in (anyone.folder / "log").read_text()
    assert sorted(os.listdir(anyone.folder)) == ["cache", "log", "own", "policy.yaml"]


def test_an_image_cannot_move_a_mount_with_a_link(user):
    layout = Layout(user)
    reference = layout.tag(layout.image({str(user.folder)[1:]: ("link", str(user.base))}))
    result = in_image(user, reference, "true")
    assert result.returncode == 125 and "the image has a link" in result.stderr


@pytest.mark.parametrize("argv, status, message", [
    (["--image", "IMAGE", "--", "missing"], 127, "Name a program that the image has"),
    (["--image", "oci:/no/such:1", "--", "true"], 125, "Check the path"),
    (["--image", "IMAGE", "--runtime", "runsc", "--", "true"], 125, "egress up"),
    (["--runtime", "crun", "--", "true"], 125, "--image")])
def test_bad_input_names_the_remedy(user, image, argv, status, message):
    result = user.run("egress", "run", *[image("busybox") if w == "IMAGE" else w for w in argv])
    assert result.returncode == status and message in result.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_everything(user, image, number):
    reference, before = image("busybox"), processes()
    with user.start("egress", "run", "--image", reference, "--", "sh", "-c",
                    "sleep 100 & echo up; exec sleep 100") as run:
        assert run.stdout.readline() == "up\n"
        run.send_signal(number)
        assert run.wait(WAIT) == -number
    wait_for(lambda: processes() <= before, "the workload to end")


def test_the_terminals_interrupt_reaches_the_whole_job(user, image):
    ours, theirs = pty.openpty()
    with user.start("setsid", "--ctty", "--wait", "egress", "run", "--image", image("busybox"),
                    "--", "sh", "-c", "test -t 0 && echo up; sleep 100; true", stdin=theirs,
                    start_new_session=False) as run:
        assert run.stdout.readline() == "up\n"
        os.write(ours, b"\x03")
        assert run.wait(WAIT) == -signal.SIGINT
    os.close(ours)
    os.close(theirs)
