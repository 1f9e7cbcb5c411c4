"""How each real package manager is told to make a lock, and to install from it.

No command here turns off what a client fetches unasked, since its users do not either.
"""
import json
from typing import Callable, NamedTuple

import mirrors
import packages
from mirrors import APT, CARGO, CDN, DOWNLOADS, LOCKED, MAVEN, NPM, PYPI


class Client(NamedTuple):
    program: str       # under conda/, npm/ or rust/, or a bare name for one of the system's
    publish: Callable  # fills the registry
    project: Callable  # the files of a project that needs (name, version)
    install: str       # installs the project, and prints the markers of its packages
    policy: list = []
    lock: str = ""     # the file that `make_lock` writes
    make_lock: str = ""


def node_project(name, version):
    return {"package.json": json.dumps({"name": "app", "dependencies": {name: version}}),
            ".npmrc": f"registry={NPM}/\n", ".yarnrc.yml": f"npmRegistryServer: {NPM}\n"}


def node_client(program, lock, make_lock, install, node="node"):
    load = "Object.keys(require('./package.json').dependencies).forEach(require)"
    return Client(program, mirrors.publish_npm, node_project, f'{install}; {node} -e "{load}"',
                  ["--preset", f"npm={NPM}", "--read", CDN], lock, make_lock)


def python_project(name, version):
    requirement = f"demo-{name}=={version}"
    return {"requirements.in": f"{requirement}\n", "app.py": f"import demo_{name}\n",
            "pyproject.toml": f"""
                [project]
                name = "app"
                version = "1"
                requires-python = ">=3.9"
                dependencies = ["{requirement}"]
                [tool.poetry]
                package-mode = false
                """}


def python_client(program, lock, make_lock, install):
    return Client(program, mirrors.publish_pypi, python_project, install, ["--preset", "pypi"],
                  lock, make_lock)


def on_pypi_mirror(client):
    def project(name, version):
        files = python_project(name, version)
        files["pyproject.toml"] += f'source = [{{name = "mirror", url = "{PYPI}"}}]\n'
        return files

    return client._replace(publish=mirrors.publish_pypi_mirror, project=project, policy=[
        "--preset", f"pypi={PYPI}", "--read", CDN,
        "--env", f"PIP_INDEX_URL={PYPI}", "--env", f"UV_DEFAULT_INDEX={PYPI}"])


def cargo_project(name, version):
    return {"Cargo.toml": packages.cargo_manifest("app", "1.0.0", {name: version}),
            "src/lib.rs": ""}


def cargo_mirror_project(name, version):
    return {**cargo_project(name, version), ".cargo/config.toml": f"""
        source.crates-io.replace-with = "mirror"
        source.mirror.registry = "sparse+{CARGO}/"
        """}


def go_project(name, version):
    return packages.go_files("app", "1.0.0", {name: version}, go="1.21")


def apt_project(name, version):
    """apt and dpkg get a root of their own, since the system's folders are read-only."""
    return {"wanted": f"{name}={packages.deb_version(version)}",
            "root/etc/apt/sources.list": f"deb [trusted=yes] {APT} stable main\n",
            "root/etc/apt/preferences":
                f"Package: middle leaf\nPin: version {LOCKED}*\nPin-Priority: 900\n",
            "root/var/lib/dpkg/status": "", "apt.conf": """
                Dir "/tmp/root";
                DPkg::Options { "--root=/tmp/root"; "--log=/dev/null"; };
                """}


def maven_project(name, version):
    """An extension is resolved with its dependencies by Maven itself, which needs no plugin."""
    extension = packages.maven_coordinates(name, version)
    central = f"<id>central</id><url>{MAVEN}</url>"
    return {"pom.xml": packages.pom(packages.maven_coordinates("app", "1"), f"""
        <pluginRepositories><pluginRepository>{central}</pluginRepository></pluginRepositories>
        <build><extensions><extension>{extension}</extension></extensions></build>""")}


def pip_client(program):
    return python_client(
        program, "requirements.txt",
        "python3 -m pip install --no-compile -t /tmp/first -r requirements.in; "
        r"ls /tmp/first | sed -n 's/-\(.*\)\.dist-info/==\1/p' >requirements.txt",
        "python3 -m pip install -t got -r requirements.txt; PYTHONPATH=got python3 app.py")


def uv_pip_client(lock, options=""):
    return python_client("conda/bin/uv", lock,
                         f"uv pip compile requirements.in {options} -o {lock}",
                         f"uv venv; uv pip install -r {lock}; .venv/bin/python app.py")


# The `poetry` script names the folder that it was installed in, which the tests show elsewhere.
POETRY = "python3 -m poetry"
PYTHON_CLIENTS = {
    "pip": pip_client("pip3"),
    "new-pip": pip_client("conda/bin/pip3"),
    "uv": python_client("conda/bin/uv", "uv.lock", "uv lock",
                        "uv sync --frozen; .venv/bin/python app.py"),
    "uv-pylock": uv_pip_client("pylock.toml"),
    "uv-requirements": uv_pip_client("requirements.txt", "--generate-hashes"),
    "poetry": python_client("conda/bin/poetry", "poetry.lock", f"{POETRY} lock",
                            f"{POETRY} install; ~/.cache/pypoetry/virtualenvs/*/bin/python app.py")}

CARGO_CLIENT = Client(
    "rust/bin/cargo", mirrors.publish_crates, cargo_project,
    "cargo fetch --locked; cat ~/.cargo/registry/src/*/*/src/lib.rs", ["--preset", "crates"],
    "Cargo.lock", "cargo generate-lockfile")

WITH_LOCKS = {
    "npm": node_client("npm", "package-lock.json", "npm install --package-lock-only", "npm ci"),
    "pnpm": node_client("npm/node_modules/pnpm/pnpm", "pnpm-lock.yaml",
                        "pnpm install --lockfile-only", "pnpm install --frozen-lockfile"),
    "yarn-1": node_client("npm/node_modules/yarn/bin/yarn", "yarn.lock",
                          "yarn install --modules-folder /tmp/first",
                          "yarn install --frozen-lockfile"),
    "yarn-berry": node_client("npm/node_modules/@yarnpkg/cli-dist/bin/yarn.js", "yarn.lock",
                              "yarn.js install --mode update-lockfile",
                              "yarn.js install --immutable", node="yarn.js node"),
    **PYTHON_CLIENTS,
    **{f"{name}-mirror": on_pypi_mirror(PYTHON_CLIENTS[name])
       for name in ["new-pip", "uv", "uv-requirements", "poetry"]},
    "cargo": CARGO_CLIENT,
    "cargo-mirror": CARGO_CLIENT._replace(
        publish=mirrors.publish_crates_mirror, project=cargo_mirror_project,
        policy=["--preset", f"crates={CARGO}", "--read", DOWNLOADS, "--read", CDN]),
    # The checksum database is asked only about what go.sum lacks, so only `tidy` is kept from it.
    "go": Client("conda/bin/go", mirrors.publish_go, go_project,
                 "go mod download; go build; cat ~/go/pkg/mod/example.com/*@*/code.go",
                 ["--preset", "go"], "go.sum", "GONOSUMDB=example.com go mod tidy")}

WITHOUT_LOCKS = {
    "apt": Client("apt-get", mirrors.publish_apt, apt_project, """
        cp -r root /tmp
        mkdir -p /tmp/root/var/{cache,lib,log}/apt /tmp/root/etc/apt/{apt.conf,preferences}.d
        export APT_CONFIG=apt.conf
        apt-get update; apt-get install -y $(cat wanted); cat /tmp/root/*.txt"""),
    "maven": Client("mvn", mirrors.publish_maven, maven_project, """
        export MAVEN_OPTS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC'  # for a faster start
        mvn --batch-mode --strict-checksums -Dmaven.repo.local=/tmp/m2 validate
        grep -ah -o 'this is [a-z]* [0-9.]*' /tmp/m2/com/example/*/*/*.jar""")}
