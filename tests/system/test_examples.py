"""Every command and policy in the README and the docs is run or checked.

A console block is replayed on the file that the last block of another kind shows. Other YAML is a
policy, and is loaded. A plain block of our own commands is a synopsis, and is held against --help,
as is every command anywhere. Any other block must be in a table below.
"""
import io
import json
import re
import select
import shlex
import shutil
import socket
import tomllib
import zipfile

import pytest
import yaml

from helps import PROGRAMS, examples_of, flags_in, flags_of, helps
from pages import BLOCKS, PAGES, SPANS, block, checkout_already_built
from product import REPOSITORY
from web import Site
from world import INTERNET, OK, WAIT, inside, read_until, sh

# These are run as they are written, and must print this.
RUN = {
    "approval.md: egress run --audit": r"hello(?s:.*)access: write.*POST.*/form",
    "guides/ci-job.md: egress doctor": r"Saved ./requests(?s:.*)neighbour +held",
    "guides/your-own-fence.md: printf": r"ipv6 +held.*\ndns +held",
    "learn.md: egress learn -- ": r"\nallow:\n  - preset: pypi\n(?!  -)",
    "lifecycle.md: egress proxy --read": "hello",
    "lifecycle.md: egress up job": "hello",
    "locks.md: egress run --preset": r"Saved ./requests\S+\n(?!(?s:.*)denied)",
    "run.md: egress run --preset": "Saved ./requests",
    "sign-off.md: canary keygen": "genuine",
    "upstream.md: egress run": "Saved ./requests",
}

# These need a real runner, a package manager or a CI server. The named test does what they show.
FENCED = "test_the_allowed_host_is_reached_and_the_stranger_is_not"
PACKAGE = "runners/test_package.py::test_both_commands_work_and_purge_leaves_nothing"
PROFILE = "runners/test_package.py::test_the_docs_turn_the_profile_on_and_off"
LIVE = ("guides/real-deployment.md: canary live -p policy.yaml --witness $WITNESS "
        "--secret witness.secret --quick --")
ELSEWHERE = {
    "guides/coding-agent.md: egress run": "system/test_examples.py::test_the_agents_guide",
    "README.md: scripts/demo": "system/test_examples.py::test_the_demo",
    "README.md: CLASS": "system/test_examples.py::test_the_demo",
    "canary.md: canary run myapp": "system/test_examples.py::test_the_demo",
    "ci.md: ci/gate": "system/test_ci.py::test_the_action_signs_verifies_and_writes_the_summary",
    "ci.md: include:": "system/test_examples.py::test_the_gitlab_example_fits_the_job",
    "ci.md: - uses:": "system/test_ci.py::test_the_action_tests_a_runner_and_binds_its_files",
    "guides/real-deployment.md: canary witness":
        "system/test_witness.py::test_the_printed_line_works_and_the_hosts_own_services_go_on",
    f"{LIVE} kubectl": "runners/test_kubernetes.py::test_canary_live_judges_a_pod",
    f"{LIVE} docker": "runners/test_docker.py::test_canary_live_judges_a_container",
    f"{LIVE} ssh": "runners/test_live_runners.py::test_a_qemu_guest_by_ssh",
    "locks.md: egress learn":
        "system/test_lock_clients.py::test_a_client_installs_from_a_learned_lock",
    "report.md: Leaked:":
        "system/test_report.py::test_a_hole_is_told_once_with_its_ports_and_its_family",
    "sign-off.md: canary run":
        "system/test_signing.py::test_verify_ties_a_report_to_a_runner_and_its_files",
    "install.md: scripts/package": PACKAGE,
    "install.md: scripts/setup":
        "system/test_install.py::test_both_commands_work_with_the_checkout_gone",
    "install.md: sudo cp": PROFILE,
    "install.md: sudo ln": PROFILE,
    "sign-off.md: # In the report's folder":
        "system/test_signing.py::test_the_openssl_verifier_in_the_docs_accepts_the_envelope",
    "runners/compose.md: images/recipes/build":
        "runners/test_docker.py::test_compose_starts_the_workload_behind_the_sidecar",
    "runners/containerd.md: ctr run":
        "runners/test_containerd.py::test_the_wrapper_fences_a_container",
    'runners/containerd.md: {"cniVersion"':
        "runners/test_containerd.py::test_the_cni_plugin_fences_a_container",
    'runners/docker.md: {"runtimes"': f"runners/test_docker.py::{FENCED}",
    "runners/docker.md: docker run": f"runners/test_docker.py::{FENCED}",
    "runners/kubernetes.md: apiVersion":
        "runners/test_kubernetes.py::test_a_chosen_pod_is_fenced_and_others_are_untouched",
    **{f'runners/kubernetes.md: [plugins."io.containerd.{plugin}".{table}':
       "runners/test_kubernetes.py::test_with_the_docs_conf_dir_no_other_agent_matters"
       for plugin in ["grpc.v1.cri", "cri.v1.runtime"] for table in ["cni", "containerd"]},
    "runners/microvm.md: tap=$(egress up vm --tap -p policy.yaml | jq .tap)\nnsenter":
        "runners/test_qemu.py::test_a_guest_fetches_and_a_stranger_sees_nothing",
    "runners/microvm.md: tap=$(egress up vm --tap -p policy.yaml | jq .tap)\necho":
        "system/test_examples.py::test_the_firecracker_example_up_to_firecracker",
    "runners/oci.md: egress-runtime": f"runners/test_oci.py::{FENCED}",
    'runners/oci.md: {"hooks"': f"runners/test_oci.py::{FENCED}",
    "runners/podman.md: podman": f"runners/test_podman.py::{FENCED}",
    "audit-log.md: /var/log": "system/test_log_rotation.py::test_records_follow_logrotate",
    "git.md: ! [remote rejected]":
        "system/test_git.py::test_git_prints_a_refusal_and_the_server_gets_none_of_the_pack",
    "inspection.md: egress: allowed": "system/test_examples.py::test_the_summary_of_drops",
    "run.md: egress: git would": "system/test_examples.py::test_the_report_of_what_was_left",
    "run.md: egress: cannot run": "system/test_examples.py::test_the_message_of_a_stand_in",
    "run.md: egress: denied": "system/test_examples.py::test_the_summary_of_denials",
}

DRAWINGS = ["architecture.md: sandbox namespace", "architecture.md: egress (a command)",
            "canary.md: PROG ROOTFS",
            "runners/compose.md: workload", "runners/kubernetes.md: pod",
            "runners/microvm.md: guest"]

# The locks that other examples name.
LOCKS = {"requirements.txt": "locks.md: idna==", "urls.txt": "locks.md: # The pages"}

KEYS = [*RUN, *ELSEWHERE, *DRAWINGS, *LOCKS.values()]
SESSIONS = {one: next(file for file in reversed(BLOCKS[:index]) if file.language != "console")
            for index, one in enumerate(BLOCKS) if one.language == "console"}
LISTED = [one for one in BLOCKS if any(map(one.is_named, KEYS))] + [*SESSIONS, *SESSIONS.values()]
POLICIES = [one for one in BLOCKS if one.language == "yaml" and one not in LISTED]
COMMAND = re.compile(rf"(?:^|(?<=[ (]))({'|'.join(PROGRAMS)}) +(.*?)(?=$| -- | [|>&] [^-]|\))",
                     re.M)


def is_synopsis(one):
    return not one.language and all(
        line.startswith(("    ", *(f"{name} " for name in PROGRAMS)))
        for line in one.text.splitlines())


def test_no_block_goes_unchecked():
    assert sum(text.count("```") for text in PAGES.values()) == 2 * len(BLOCKS)
    assert [str(one) for one in BLOCKS if one not in LISTED + POLICIES
            and not is_synopsis(one)] == [], "add each to RUN, ELSEWHERE or DRAWINGS"
    assert all(map(block, KEYS)) and not any(block(key).language for key in DRAWINGS)
    for test in ELSEWHERE.values():
        path, name = test.split("::")
        assert f"\ndef {name}(" in (REPOSITORY / "tests" / path).read_text(), test


def faults_in(text, known):
    """Each of our commands in a text, held against its help."""
    for program, rest in COMMAND.findall(re.sub(r"\\\n|\n(?= {4,}[-\[])|# .*", " ", text)):
        if program == "egress-runtime":  # the other flags are the real runtime's
            name, flags = program, {flag for flag in flags_in(rest) if "--egress" in flag}
        else:
            name = f"{program} {rest.split()[0]}" if rest[:1].islower() else program
            flags = flags_in(rest) - {"--help", "--version"}
        if name not in known:
            yield name
        else:
            yield from (f"{name} {flag}" for flag in sorted(flags - flags_of(known[name])))


def test_every_command_agrees_with_the_help(prefix):
    known = helps(prefix)
    assert list(faults_in("x=$(egress up a \\\n --tab | jq -r .)\ncanary runs\n"
                          "egress log [--records | --verfy]", known)) == [
        "egress up --tab", "canary runs", "egress log --verfy"]
    texts = [one.text for one in BLOCKS if one.language == "sh" or is_synopsis(one)]
    texts += [one.text for one in SPANS]
    texts += [line for text in known.values() for line in examples_of(text)]
    # Docker's --runtime names our wrapper "egress".
    assert [fault for text in texts
            for fault in faults_in(text.replace("--runtime egress ", ""), known)] == []


def test_every_flag_in_a_table_is_in_some_help(prefix):
    terms = re.findall(r"^\| (`-.*?) \|", "".join(PAGES.values()), re.M)
    known = set().union(*map(flags_of, helps(prefix).values()))
    assert terms and flags_in(" ".join(terms)) <= known


def test_every_script_and_test_that_is_named_exists():
    tests = "".join(path.read_text() for path in REPOSITORY.glob("tests/*/test_*.py"))
    for one in BLOCKS + SPANS:
        for path in re.findall(r"(?<![\w/.-])(?:scripts|tests|\.?ci|images|packaging|netpolicy)/"
                               r"[-\w/.]*", one.text):
            assert (REPOSITORY / path).exists(), f"{one.page}: {path}"
        for name in re.findall(r"/run build/release.* -k ([a-z0-9_]+)", one.text):
            assert re.search(rf"^def test_\w*{name}", tests, re.M), f"{one.page}: {name}"


def test_every_block_is_well_formed():
    parsers = {"json": json.loads, "toml": tomllib.loads, "yaml": yaml.safe_load,
               "yml": yaml.safe_load, "sh": lambda text: sh("bash", "-n", input=text)}
    for one in BLOCKS:
        parsers.get(one.language, str)(one.text)


@pytest.fixture
def locks(user):
    for name, key in LOCKS.items():
        user.write(name, block(key).text)


@pytest.mark.parametrize("policy", POLICIES, ids=str)
def test_a_policy_loads(user, locks, policy):
    path = user.write("policy.yaml", policy.text)
    for name in "mint-token", "revoke-token":
        user.write(f"../bin/{name}", "#!/bin/sh\necho a-token", 0o755)
    secrets = {name: "id:a-secret" for name in re.findall(r"{env: (\w+)", policy.text)}
    result = user.confined("true", "-p", path,
                           env={**secrets, "PATH": f"{user.environment['PATH']}:{user.base}/bin"})
    assert result.returncode == 0, result.stderr
    result = user.run("egress", "check", path)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("session", SESSIONS, ids=str)
def test_a_session_prints_what_is_shown(user, locks, session):
    command, _, shown = session.text.removeprefix("$ ").partition("\n")
    user.write(re.search(r" (\w+\.\w+)(?: |$)", command)[1], SESSIONS[session].text)
    assert user.run("sh", "-c", f"{command} 2>&1").stdout == shown


def corporate_proxy(client):
    assert b"Proxy-Authorization: Basic" in read_until(client)
    with inside(INTERNET), socket.create_connection((OK, 443)) as server:
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        while ready := select.select([client, server], [], [], WAIT)[0]:
            if not (data := ready[0].recv(1 << 16)):
                break
            (server if ready[0] is client else client).sendall(data)


@pytest.fixture
def stage(user, dns, serve, authority, image):
    """Runs a script among stand-ins for the hosts, files and images that the docs name."""
    names = ["example.com", "pypi.org", "files.pythonhosted.org", "proxy.corp.example"]
    dns.records.update({name: [OK] for name in names})
    wheel, path = io.BytesIO(), "/packages/requests-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("requests-1.dist-info/METADATA",
                         "Metadata-Version: 2.1\nName: requests\nVersion: 1")
        archive.writestr("requests-1.dist-info/WHEEL", "Wheel-Version: 1.0")
    site = Site(authority.server(*names))
    site.routes[path] = lambda handler: handler.reply(wheel.getvalue())
    site.routes["/simple/requests/"] = lambda handler: handler.reply(
        f'<a href="https://files.pythonhosted.org{path}">1</a>'.encode(), Content_Type="text/html")
    serve(site, 443)
    serve(corporate_proxy, 3128)
    user.write("../home/.config/proxy-login", "builder:secret\n", 0o600)
    # This machine's own pip may be set to use a mirror.
    user.write("bin/pip", '#!/bin/sh\nPIP_CONFIG_FILE=/dev/null exec /usr/bin/python3 -m pip "$@"',
               0o755)

    def run(script):
        if not re.search(r"egress learn |(>|--out) ?policy.yaml", script):
            user.write("policy.yaml", "allow: [{host: example.com, access: read, lock: [home]}]")
            user.write("home", "https://example.com/")
        user.write("requirements.txt", "requests==1")
        script = re.sub(r"myapp:[\w.]+", lambda _: shlex.quote(image("scratch")), script)
        # A person sees a server start before typing the next line.
        script = script.replace(" &\n", " >ready & trap 'kill $!; wait' EXIT\n"
                                "for _ in {1..2000}; do [ -s ready ] && break; sleep .01; done\n")
        result = user.run("bash", "-eo", "pipefail", "-c", script, input="",
                          env={"PATH": f"{user.folder}/bin:{user.environment['PATH']}"})
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run


@pytest.mark.parametrize("key", [
    pytest.param(key, marks=[pytest.mark.slow] * key.startswith("sign-off")) for key in RUN])
def test_an_example_runs(stage, key):
    printed = stage(block(key).text)
    assert re.search(RUN[key], printed), printed


def test_the_agents_guide(user, stage, locks):
    user.write("policy.yaml", block("guides/coding-agent.md: allow:").text)
    user.write(".env", "TOKEN=1")
    result = user.run("bash", "-e", input=block("guides/coding-agent.md: egress run").text
                      + "egress run -p policy.yaml -- cat .env", env={"EXAMPLE_KEY": "the-key"})
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert re.search(r"added +page.html", result.stderr)
    assert not (user.folder / "page.html").exists()


def test_the_summary_of_denials(user):
    result = user.confined("getent ahostsv4 files.example.org.; getent ahostsv4 files.example.org.")
    assert result.stderr == block("run.md: egress: denied").text


def test_the_summary_of_drops(user, dns, serve, authority):
    dns.records["docs.example.com"] = [OK]
    serve(Site(authority.server("docs.example.com")), 443)
    result = user.confined("curl -fsS -H 'X-Api-Version: 2' https://docs.example.com/",
                           "--read", "docs.example.com")
    assert result.stderr == block("inspection.md: egress: allowed").text


def test_the_report_of_what_was_left(user):
    result = user.confined("git init -q app; git -C app config core.fsmonitor ./x; touch .envrc")
    assert result.stderr.startswith(block("run.md: egress: git would").text)


def test_the_message_of_a_stand_in(user, prefix):
    shims = user.write("../home/.pyenv/shims/python3", "", 0o755).parent
    result = user.confined("python3", env={"PATH": f"{shims}:/usr/bin:{prefix}/bin"})
    assert result.stderr.replace(str(user.home), "/home/me").split() == block(
        "run.md: egress: cannot run").text.split()


def test_the_demo(user, locks, prefix, image):
    demo = checkout_already_built(user.base / "checkout", "demo")
    (user.base / "checkout/build/release/bin").symlink_to(prefix / "bin")
    shutil.copytree(image("scratch").split(":")[1], user.base / "checkout/build/images/demo")
    policy = re.search(r"\|\| set -- (.*) \\", (REPOSITORY / "scripts/demo").read_text())[1]
    assert f"`canary run IMAGE {policy}`" in PAGES["README.md"]
    policy += " --lock requirements.txt --lock urls.txt"
    assert block("canary.md: canary run myapp").text == f"canary run myapp:latest {policy}\n"
    result = user.run(demo, *policy.split(), "--quick")
    assert result.returncode == 0, result.stdout + result.stderr
    for line in block("README.md: CLASS").text.splitlines():
        assert re.search(r"^{} +{} ".format(*line.split()), result.stdout, re.M), result.stdout


def test_the_gitlab_example_fits_the_job():
    example = yaml.safe_load(block("ci.md: include:").text)
    job = (REPOSITORY / "ci/gitlab" / example["include"][0]["local"]).read_text()
    assert example["canary"]["extends"] in yaml.safe_load(job)
    assert all(f"${name}" in job.replace("{", "") for name in example["canary"]["variables"])


def test_the_firecracker_example_up_to_firecracker(make_user):
    root = make_user("root")
    root.write("policy.yaml", "allow: [example.com]")
    root.write("bin/firecracker", "#!/bin/sh\nip link show \"$(jq -r '.[\"network-interfaces\"][0]"
               ".host_dev_name' \"$3\")\"", 0o755)
    (script,) = [one.text for one in BLOCKS if "firecracker --no-api" in one.text]
    result = root.run("bash", "-eo", "pipefail", "-c", script,
                      env={"PATH": f"{root.folder}/bin:{root.environment['PATH']}"})
    assert result.returncode == 0 and "tap0" in result.stdout, result.stderr
    assert "null" not in (root.folder / "vm.json").read_text()
