"""The source tree is as docs/architecture.md draws it."""
import re
import runpy

from product import REPOSITORY

USES = {"base": set(), "images": {"base"}, "netpolicy": {"base"}, "control": {"netpolicy", "base"},
        "audit": {"control", "netpolicy", "base"},
        "proxy": {"audit", "control", "netpolicy", "base"},
        "egress": {"audit", "control", "netpolicy", "images", "base"},
        "canary": {"audit", "netpolicy", "images", "base"}}
PROXY_LAYERS = ["io", "credential", "state", "dial", "flow", "dns", "inspect", "http",
                "tls", "ports", "service"]


def folders_in(parent):
    ignored = [line.strip("/") for line in (REPOSITORY / ".gitignore").read_text().split()]
    for path in parent.iterdir():
        hidden = path.name.startswith(".") and path.name != ".ci"
        if path.is_dir() and not hidden and not any(map(path.match, ignored)):
            yield f"{path.relative_to(REPOSITORY)}/"
            yield from folders_in(path)


def test_the_architecture_names_every_folder_and_no_other():
    section = (REPOSITORY / "docs/architecture.md").read_text().split("## The tree")[1]
    cells = re.findall(r"^\| (`.*?) \|", section.split("\n## ")[0], re.M)
    assert sorted(re.findall(r"`(.*?)`", " ".join(cells))) == sorted(folders_in(REPOSITORY))


def included_by(folder, prefix=""):
    return {name for path in (REPOSITORY / folder).rglob("*.[ch]")
            for name in re.findall(rf'^ *# *include "{prefix}([^/"]*)', path.read_text(), re.M)}


def test_includes_point_down():
    for part, below in USES.items():
        assert included_by(part) - below == {part}


def test_includes_point_down_within_the_proxy():
    folders = [path.name for path in (REPOSITORY / "proxy").iterdir() if path.is_dir()]
    assert sorted(folders) == sorted(PROXY_LAYERS)
    for place, layer in enumerate(PROXY_LAYERS):
        assert included_by(f"proxy/{layer}", "proxy/") - set(PROXY_LAYERS[:place]) == {layer}


def test_the_http_code_knows_no_protocol():
    assert "inspection.h" in included_by("proxy/http", "proxy/inspect/")
    assert "protocols" not in included_by("proxy/http", "proxy/inspect/")


def test_only_its_own_program_has_the_proxy(prefix):
    def has_proxy(program):
        """Each REQUIRE leaves its file's name in the program."""
        return bool(re.search(rb"\bproxy/[\w/]+\.c\0", (prefix / "bin" / program).read_bytes()))

    assert has_proxy("egress-proxy") and not has_proxy("egress") and not has_proxy("canary")


def test_each_check_that_the_mutants_remove_is_there_once():
    rows = runpy.run_path(REPOSITORY / "tests/mutants/checks.py")["CHECKS"]
    assert rows and [what for what, file, check, *_ in rows
                     if (REPOSITORY / "proxy" / file).read_text().count(check) != 1] == []
