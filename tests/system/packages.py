"""Tiny packages in each registry's format. `needs` maps the name of a dependency to a version."""
import hashlib
import io
import json
import tarfile
import tempfile
import zipfile
from pathlib import Path

from world import sh


def marker(name, version):
    """Text that only the package's own content holds."""
    return f"this is {name} {version}"


def tarball(files, packing="gz"):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=f"w:{packing}") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def npm_name(name):
    return "@demo/middle" if name == "middle" else name


def npm_manifest(name, version, needs):
    return {"name": npm_name(name), "version": version,
            "dependencies": {npm_name(other): f"~{wanted}" for other, wanted in needs.items()}}


def npm_tarball(name, version, needs):
    code = "".join(f"require('{npm_name(other)}');" for other in needs)
    return tarball({"package/package.json": json.dumps(npm_manifest(name, version, needs)),
                    "package/index.js": f"{code} console.log('{marker(name, version)}')"})


def python_requirements(needs):
    return [f"demo-{other}~={wanted}" for other, wanted in needs.items()]


def python_metadata(name, version, needs):
    """The name is not in its normal form, as many are not."""
    return f"Metadata-Version: 2.1\nName: Demo_{name}\nVersion: {version}\n" + "".join(
        f"Requires-Dist: {requirement}\n" for requirement in python_requirements(needs))


def wheel(name, version, needs):
    info = f"demo_{name}-{version}.dist-info"
    code = "".join(f"import demo_{other}\n" for other in needs)
    files = {f"demo_{name}.py": f"{code}print('{marker(name, version)}')\n",
             f"{info}/METADATA": python_metadata(name, version, needs),
             f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"}
    record = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    return zipped({**files, f"{info}/RECORD": record})


def sdist(name, version, needs):
    return tarball({f"demo_{name}-{version}/PKG-INFO": python_metadata(name, version, needs)})


def cargo_manifest(name, version, needs):
    return f'[package]\nname = "{name}"\nversion = "{version}"\n[dependencies]\n' + "".join(
        f'{other} = "~{wanted}"\n' for other, wanted in needs.items())


def crate(name, version, needs):
    return tarball({f"{name}-{version}/Cargo.toml": cargo_manifest(name, version, needs),
                    f"{name}-{version}/src/lib.rs": f"// {marker(name, version)}\n"})


def go_path(name):
    """A proxy's URLs spell a capital letter differently from go.sum."""
    return "example.com/Demo/middle" if name == "middle" else f"example.com/{name}"


def go_files(name, version, needs, go="1.16"):
    """For a module older than 1.17, go reads the go.mod of versions that it does not choose too."""
    requires = "".join(f"require {go_path(other)} v{wanted}\n" for other, wanted in needs.items())
    imports = "".join(f'import _ "{go_path(other)}"\n' for other in needs)
    return {"go.mod": f"module {go_path(name)}\ngo {go}\n{requires}",
            "code.go": f"// {marker(name, version)}\npackage {name}\n{imports}"}


def go_zip(name, version, needs):
    return zipped({f"{go_path(name)}@v{version}/{path}": text
                   for path, text in go_files(name, version, needs).items()})


def deb_version(version):
    """apt escapes the plus sign in its URL."""
    return f"{version}+b1"


def deb_control(name, version, needs):
    depends = ", ".join(f"{other} (= {deb_version(wanted)})" for other, wanted in needs.items())
    return (f"Package: {name}\nVersion: {deb_version(version)}\nArchitecture: all\n"
            "Maintainer: t\nDescription: d\n" + (f"Depends: {depends}\n" if needs else ""))


def deb(name, version, needs):
    with tempfile.TemporaryDirectory() as folder:
        root, built = Path(folder, "root"), Path(folder, "built.deb")
        (root / "DEBIAN").mkdir(parents=True)
        (root / "DEBIAN/control").write_text(deb_control(name, version, needs))
        (root / f"{name}.txt").write_text(marker(name, version))
        sh("dpkg-deb", "-Zgzip", "--build", root, built)
        return built.read_bytes()


def maven_coordinates(name, version, group="com.example"):
    return f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"


def pom(coordinates, body=""):
    return f"<project><modelVersion>4.0.0</modelVersion>{coordinates}{body}</project>"


def maven_dependencies(needs):
    return "<dependencies>%s</dependencies>" % "".join(
        f"<dependency>{maven_coordinates(other, wanted)}</dependency>"
        for other, wanted in needs.items())


def conda_package(name, version):
    """Gives the package, and its entry in a channel's index."""
    index = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": [],
             "noarch": "generic", "subdir": "noarch"}
    data = tarball({"info/index.json": json.dumps(index), "info/files": f"{name}.txt\n",
                    f"{name}.txt": marker(name, version)}, "bz2")
    return data, {**index, "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
