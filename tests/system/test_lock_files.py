"""What each kind of lock file allows, as `egress check --show` lists it, and which are refused."""
import gzip
import json
import re
import textwrap

import pytest

from product import REPOSITORY

SAMPLES = REPOSITORY / "tests/samples/locks"
NPM = "https://mirror.example.com/repository/npm"
PYPI, FILES = "https://pypi.org", "https://files.pythonhosted.org"
OTHER = "https://other.example.com"
POLICY = f"""allow:
  - preset: npm={NPM}
  - preset: pypi
  - preset: crates
  - preset: go
  - preset: github
  - {{host: other.example.com, access: read, protocol: git-fetch}}
"""
# What a client asks for whatever it installs.
UNASKED = {f"{NPM}/npm", f"{NPM}/pnpm", f"{PYPI}/simple/pip/", f"{OTHER}/simple/pip/",
           "https://index.crates.io/config.json",
           "https://proxy.golang.org/sumdb/sum.golang.org/supported"}
COMMIT = "0123456789abcdef" * 2 + "01234567"
HASH = "--hash=sha256:" + "ab" * 32


def check(user, content, name="lock"):
    user.write("p.yaml", POLICY)
    user.write(name, textwrap.dedent(content) if isinstance(content, str) else content)
    return user.run("egress", "check", "p.yaml", "--lock", name, "--show")


def lines_of(result):
    assert result.returncode == 0, result.stderr
    return set(result.stdout.partition("# The URLs that its locks allow\n")[2].splitlines())


def allowed(user, content, name="lock"):
    return lines_of(check(user, content, name)) - UNASKED


def digest(result):
    assert result.returncode == 0, result.stderr
    return re.search(r'"lock": \[\s*"(.*)"', result.stdout)[1]


def refusal(user, content, name="lock"):
    result = check(user, content, name)
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    return result.stderr


def tarball(name, version):
    return f"{NPM}/{name}/-/{name.split('/')[-1]}-{version}.tgz"


def node(name, version):
    return {tarball(name, version), f"{NPM}/{name.replace('/', '%2f')} links={name}@{version}"}


def python(name, version, host=PYPI):
    return {f"{host}/{path} links={name}@{version}"
            for path in (f"simple/{name}/", f"pypi/{name}/{version}/json")}


def crate(folder, name, version):
    return {f"https://index.crates.io/{folder}/{name.lower()} links={name}@{version}",
            f"https://static.crates.io/crates/{name}/{version}/download",
            f"https://static.crates.io/crates/{name}/{name}-{version}.crate"}


def repository(url, commit=COMMIT):
    return {f"{url}/info/refs?service=git-upload-pack",
            f"{url}/git-upload-pack" + (f" links=commit@{commit}" if commit else "")}


def github(name):
    url = f"https://github.com/{name}"
    return {f"https://codeload.github.com/{name}/tar.gz/{COMMIT}", f"{url}/archive/{COMMIT}.tar.gz",
            f"{url}.git", *repository(f"{url}.git")}


# Reports and logs hold a policy's hash, which covers this digest. So these may never change.
STORED = {
    "urls.txt": "sha256:b739b5108a0cc13f2e2af8f75bcb0b100474041b25fe4f732df20325aaba3d89",
    "requirements.txt": "sha256:42c5282b977b131d9e60ffcfb4031be063e8bc267d4bd7c0175a2b975b0dd834",
    "package-lock.json":
        "sha256:5784cf6b5b191395beeadfcd1ab3019f067b6e6d055b22a74e2acaf8d84c9f3e",
    "yarn-1/yarn.lock": "sha256:63d5c55dba350bddf6c78bf95ced3d5acfccb5705d7a4cb405e93022631fc088",
    "yarn-berry/yarn.lock":
        "sha256:e45cd7c81d8748dc87687d0fe6cb36c895927d9bd7b82bd6e16524eb9810eb16",
    "pnpm-lock.yaml": "sha256:e45cd7c81d8748dc87687d0fe6cb36c895927d9bd7b82bd6e16524eb9810eb16",
    "uv.lock": "sha256:53695515ebccf9411626e377d03b78fff9fb9ce6be19af37af4b2810ae8118e4",
    "pylock.toml": "sha256:0f8cd7e03170d2f28194944e97e16929ed18401280899831fa457cb74941e5a5",
    "poetry.lock": "sha256:42c5282b977b131d9e60ffcfb4031be063e8bc267d4bd7c0175a2b975b0dd834",
    "Cargo.lock": "sha256:6579f49f0e77cdce2b3a601a0311347e34234126912254e36ab2830829f35688",
    "go.sum": "sha256:a4051179b0885ff73c12b1b946386c0783e1922a8dd45451a5c96351e9996b70",
}


@pytest.mark.parametrize("name", STORED)
def test_a_stored_lock_keeps_its_digest_however_it_is_saved(user, name):
    text = (SAMPLES / name).read_text()
    comment = "// a note\n" if name.endswith(".json") else "# a note, with a \" in it\n"
    forms = [text.encode(), text.replace("\n", "\r\n").encode("utf-8-sig"),
             text.replace("\n", "\r\n").encode("utf-16"), text.rstrip().encode("utf-16-be"),
             f"\n{comment}\n{text}\n{comment}".replace("\n\n", f"\n{comment}\n").encode()]
    assert [digest(check(user, form)) for form in forms] == [STORED[name]] * len(forms)


def test_a_stored_policy_with_a_lock_keeps_its_hash(user):
    user.write("sub/urls.txt", (SAMPLES / "urls.txt").read_text())
    user.write("sub/p.yaml", "allow: [{host: other.example.com, access: read, lock: urls.txt}]")
    assert "\nsha256:52ad240fc32d1c25fd9ef83429af6a2cd69cf0d09c811b57a7157a14a63b12bb\n" in \
        user.run("egress", "check", "sub/p.yaml", "--show").stdout


def test_the_listed_urls_are_the_same_lock_again(user):
    first = check(user, (SAMPLES / "pnpm-lock.yaml").read_bytes())
    assert digest(check(user, "\n".join(lines_of(first)))) == digest(first)


def test_a_list_has_each_url_as_a_client_sends_it(user):
    assert allowed(user, f"""
        @EXPLICIT
        HTTPS://me:hunter2@Other.Example.com:443/a/../b.conda#0123  # a note
        {OTHER}
        {OTHER}/caf\u00e9?q=1;
        {OTHER}/often times=3
        {OTHER}/often
        {OTHER}/page links=a@1 links=b@2
        http://other.example.com/r.git
        https://unlisted.example.com/a
        """) == {f"{OTHER}/b.conda", f"{OTHER}/", f"{OTHER}/caf%C3%A9?q=1;",
                 f"{OTHER}/often times=3", f"{OTHER}/page times=2 links=a@1 links=b@2",
                 "http://other.example.com/r.git",
                 *repository("http://other.example.com/r.git", None)}


@pytest.mark.parametrize("line, urls", [
    (f"Demo_Pkg.x[a, b]==1.0 ; python_version == '3.9' \\\n  {HASH} \\\n  {HASH}\n  # via c",
     python("demo-pkg-x", "1.0")),
    ("a (== 1.0, != 1.1)\nb===2021.a\nc >=1,==1!2.0+cpu",
     python("a", "1.0") | python("b", "2021.a") | python("c", "1!2.0+cpu")),
    ("a>=1\nA==1.5", python("a", "1.5")),
    ("--no-binary :all:\n--trusted-host h --pre\n-e .\n./libs/a\nlibs/b[x]\nw/c-1-any.whl\n"
     "d @ file:///srv/a@b/d\n-e git+ssh://git@h/e\ngit+ssh://git@h/f.git\ng @ git+ssh://git@h/g\n"
     "a==1", python("a", "1")),
    *((f"a==1\n{option}", python("a", "1") | python("a", "1", OTHER)) for option in [
        f"-i {OTHER}/simple", f"--extra-index-url='{OTHER}/simple/'",
        "--index https://${USER}:${TOKEN}@other.example.com/simple"]),
    (f"-f{OTHER}/w.html\na==1", python("a", "1") | {f"{OTHER}/w.html links=a@1"}),
    (f"a[x] @ {OTHER}/a.whl ; os_name == 'nt' {HASH}\n{OTHER}/b.whl; os_name == 'nt'\n"
     f"c@{OTHER}/c.zip#sha256=ab --hash sha256:ab", {f"{OTHER}/{name}" for name in
                                                     ["a.whl", "b.whl", "c.zip"]}),
    (f"-e git+{OTHER}/a.git@v1#egg=a\nb @ git+{OTHER}/b@{COMMIT}",
     {f"{OTHER}/a.git@v1", f"{OTHER}/b@{COMMIT}", *repository(f"{OTHER}/a.git", None),
      *repository(f"{OTHER}/b")})], ids=range(10))
def test_requirements(user, line, urls):
    assert allowed(user, line.encode()) == urls


def test_requirements_follow_their_includes_once(user):
    user.write("sub dir/base.txt", "a\n-r ../lock\n-r ./base.txt\n-c pins.txt\n".encode("utf-16"))
    user.write("sub dir/pins.txt", "a==1\nunused>=2\nb==2\n")
    assert allowed(user, '-r "sub dir/base.txt"\n') == python("a", "1") | python("b", "2")
    assert "sub dir/pins.txt:2: unused is not pinned" in refusal(
        user, "-c 'sub dir/pins.txt'\n--requirement='sub dir/pins.txt'\n")
    assert re.search(r"lock:2: .*gone.txt.*No such file", refusal(user, "a==1\n-r gone.txt\n"))


def test_npm_since_version_2(user):
    public = "https://public.example.com"
    assert allowed(user, json.dumps({"lockfileVersion": 3, "packages": {
        "": {"name": "app", "version": "1.0.0", "workspaces": ["packages/*"]},
        "packages/own": {"name": "@app/own", "version": "1.0.0"},
        "node_modules/@app/own": {"resolved": "packages/own", "link": True},
        "node_modules/a": {"version": "1.0.0", "resolved": f"{NPM}/a/download/a.tgz?x=1"},
        "node_modules/@s/b": {"version": "2.0.0", "resolved": f"{public}/@s/b/-/b-2.0.0.tgz"},
        "node_modules/alias": {"name": "c", "version": "3.0.0", "resolved": f"{public}/c.tgz"},
        "packages/own/node_modules/c": {"version": "3.0.0", "resolved": f"{public}/c.tgz"},
        "node_modules/bare": {"version": "4.0.0-rc.1"},
        "node_modules/a/node_modules/inside": {"version": "1.0.0", "inBundle": True},
        "node_modules/local": {"version": "1.0.0", "resolved": "file:vendor/local.tgz"},
        "node_modules/fork": {"version": "1.0.0",
                              "resolved": f"git+ssh://git@github.com/o/fork.git#{COMMIT}"},
        "node_modules/git": {"version": "1.0.0", "resolved": f"git+{OTHER}/g.git#{COMMIT}"}}})) == {
            f"{NPM}/a/download/a.tgz?x=1", tarball("@s/b", "2.0.0"),
            tarball("c", "3.0.0") + " times=2", *node("bare", "4.0.0-rc.1"), *github("o/fork"),
            f"{OTHER}/g.git", *repository(f"{OTHER}/g.git")}


def test_npm_version_1(user):
    assert allowed(user, json.dumps({"lockfileVersion": 1, "dependencies": {
        "a": {"version": "1.0.0", "resolved": tarball("a", "1.0.0"), "dependencies": {
            "b": {"version": "2.0.0", "resolved": False},
            "inside": {"version": "1.0.0", "bundled": True}}},
        "alias": {"version": "npm:@s/c@3.0.0"}, "local": {"version": "file:../local"},
        "far": {"version": f"{OTHER}/far.tgz"}, "fork": {"version": f"github:o/fork#{COMMIT}"},
    }})) == {*node("a", "1.0.0"), *node("b", "2.0.0"), *node("@s/c", "3.0.0"), f"{OTHER}/far.tgz",
             *github("o/fork")}


def test_yarn_1(user):
    assert allowed(user, f"""
        "@s/a@^1.0.0", "@s/a@>=1 <2":
          version "1.0.0"
          resolved "{tarball('@s/a', '1.0.0')}#{COMMIT}"  # a "note
          dependencies:
            resolved "^1"
            version "^1"

        "alias@npm:b@^2", b@^2:
          version "2.0.0"
          dependencies:
            resolved "^1"

        "git@git+{OTHER}/g.git#main":
          version "1.0.0"
          uid ""
          resolved "git+{OTHER}/g.git#{COMMIT}"

        "local@file:./local":
          version "1.0.0"
        """) == {tarball("@s/a", "1.0.0"), *node("b", "2.0.0"), f"{OTHER}/g.git",
                 *repository(f"{OTHER}/g.git")}
    assert allowed(user, "# yarn lockfile v1\n\n\n", "yarn.lock") == set()


def test_later_yarns(user):
    resolutions = ["@s/a@npm:1.0.0", "@s/a@patch:@s/a@npm%3A1.0.0#./a.patch::version=1.0.0&hash=1",
                   "app@workspace:.", "near@portal:../near::locator=app%40workspace%3A.",
                   "b@npm:2.0.0::__archiveUrl=https%3A%2F%2Fother.example.com%2Fb%2F2",
                   f"far@{OTHER}/far.tgz", f"git@{OTHER}/g#commit={COMMIT}",
                   f"fork@git@github.com:o/fork.git#workspace=w&commit={COMMIT}"]
    entries = "".join(f'"key{number}@x, other@y":\n  resolution: "{one}"\n  linkType: hard\n'
                      for number, one in enumerate(resolutions))
    assert allowed(user, "__metadata:\n  version: 8\n" + entries) == {
        *node("@s/a", "1.0.0"), f"{OTHER}/b/2", f"{OTHER}/far.tgz", f"{OTHER}/g",
        *repository(f"{OTHER}/g"), *github("o/fork")}


@pytest.mark.parametrize("text, more", [("""
    dependencies:
      '@s/a': 1.0.0_b_c@2.0.0
      alias: /b_c/2.0.0
    lockfileVersion: 5.1
    packages:
      /@s/a/1.0.0_b_c@2.0.0:
        resolution: {integrity: x, tarball: '@s/a/-/@s/a-1.0.0.tgz'}
      /b_c/2.0.0: {resolution: {integrity: x}}
      git.example.com/0x/r/abc: {name: r, resolution: {tarball: 'https://git.example.com/r'}}
      file:packages/3d: {name: d, resolution: {directory: packages/3d, type: directory}}
    """, {f"{NPM}/@s/a/-/@s/a-1.0.0.tgz"}), (f"""
    lockfileVersion: '6.0'
    dependencies:
      '@s/a': {{specifier: ^1, version: 1.0.0(b_c@2.0.0)}}
    packages:
      /@s/a@1.0.0(b_c@2.0.0)(patch_hash=abc): {{resolution: {{integrity: x}}}}
      /b_c@2.0.0: {{resolution: {{integrity: x}}}}
      other.example.com/d@1.0.0:
        resolution: {{integrity: x, tarball: {OTHER}/d.tgz?cache=0&b=c}}
      other.example.com/g/{COMMIT}:
        resolution: {{commit: {COMMIT}, repo: {OTHER}/g, type: git}}
    """, {f"{OTHER}/d.tgz?cache=0&b=c", f"{OTHER}/g", *repository(f"{OTHER}/g")}), (f"""
    ---
    lockfileVersion: '9.0'
    importers:
      .: {{configDependencies: {{b_c: {{specifier: 2.0.0, version: 2.0.0}}}}}}
    packages:
      b_c@2.0.0: {{resolution: {{integrity: x}}}}
    ---
    lockfileVersion: '9.0'
    importers:
      .:
        dependencies:
          '@s/a': {{specifier: ^1, version: 1.0.0(b_c@2.0.0)}}
          alias: {{specifier: 'npm:3d@1', version: 3d@1.0.0}}
          own: {{specifier: 'workspace:*', version: 'link:packages/own'}}
    packages:
      '@s/a@1.0.0': {{resolution: {{integrity: x}}}}
      3d@work:1.0.0: {{resolution: {{integrity: x}}}}
      far@{OTHER}/far.tgz: {{resolution: {{tarball: {OTHER}/far.tgz}}, version: 1.0.0}}
      local@file:v/1.0.tgz: {{resolution: {{tarball: 'file:v/1.0.tgz'}}, version: 1.0.0}}
      node@runtime:22.1.0:
        resolution: {{type: variations, variants: [{{resolution: {{url: {OTHER}/node.tgz}}}}]}}
    snapshots:
      '@s/a@1.0.0(b_c@2.0.0)': {{}}
    """, {*node("3d", "1.0.0"), f"{OTHER}/far.tgz", f"{OTHER}/node.tgz"})], ids=["5", "6", "9"])
def test_pnpm(user, text, more):
    assert allowed(user, text) == node("@s/a", "1.0.0") | node("b_c", "2.0.0") | more


def test_uv_and_pylock(user):
    assert allowed(user, f"""
        version = 1
        requires-python = ">=3.9"
        [[package]]
        name = "app"
        source = {{ editable = "." }}
        dependencies = [{{ name = "a", marker = "os_name == 'nt'" }}, {{ name = "g" }}]
        [[package]]
        name = "a"
        version = "1+cpu"
        source = {{ registry = "{PYPI}/simple" }}
        wheels = [{{ url = "{FILES}/packages/a-1%2Bcpu.whl" }}]
        [[package]]
        name = "g"
        version = "1"
        source = {{ git = "{OTHER}/g?rev=v1#{COMMIT}" }}
        """) == {f"{PYPI}/simple", f"{FILES}/packages/a-1%2Bcpu.whl", f"{OTHER}/g?rev=v1",
                 *repository(f"{OTHER}/g")}
    assert allowed(user, f"""
        lock-version = '1.0'
        [[packages]]
        name = "a"
        [[packages.wheels]]
        upload-time = 2025-01-02 03:04:05+00:00
        url = '{FILES}/packages/a.whl'
        [[packages]]
        name = "g"
        [packages.vcs]
        type = "git"
        url = "{OTHER}/g"
        """) == {f"{FILES}/packages/a.whl", f"{OTHER}/g", *repository(f"{OTHER}/g", None)}


def test_poetry(user):
    assert allowed(user, f"""
        [[package]]
        category = "main"
        description = \"\"\"Two
        [[lines]] \\U0001F424\"\"\"
        name = "Old.Name"
        version = "1.0"
        [[package.dependencies.b]]
        version = ">=1"
        [package.source]
        reference = "own"
        type = "legacy"
        url = "{OTHER}/simple"
        [[package]]
        name = "g"
        version = "1"
        [package.source]
        type = "git"
        url = "{OTHER}/g"
        [[package]]
        name = "near"
        version = "1"
        [package.source]
        type = "directory"
        url = "../near"
        [metadata]
        content-hash = "ab"
        [metadata.files]
        "old.name" = []
        """) == {*python("old-name", "1.0"), *python("old-name", "1.0", OTHER), f"{OTHER}/simple",
                 f"{OTHER}/g", *repository(f"{OTHER}/g", None)}


def test_cargo(user):
    public = "registry+https://github.com/rust-lang/crates.io-index"
    crates = [("a", "1.0.0", public), ("Abcd", "2.0.0+x.1", public),
              ("own", "1.0.0", f"sparse+{OTHER}/index/"), ("go", "1.0.0", f"registry+{OTHER}/i"),
              ("g", "1.0.0", f"git+{OTHER}/g?branch=a%2Fb#{COMMIT}")]
    text = f'[root]\nname = "app"\nversion = "1.0.0"\ndependencies = ["a 1.0.0 ({public})"]\n'
    text += "".join(f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = "{source}"\n'
                    for name, version, source in crates)
    assert allowed(user, text + f'[metadata]\n"checksum a 1.0.0 ({public})" = "ab"\n') == {
        *crate("1", "a", "1.0.0"), *crate("ab/cd", "Abcd", "2.0.0+x.1"),
        *crate("3/o", "own", "1.0.0"), f"{OTHER}/index/", f"{OTHER}/index/config.json",
        f"{OTHER}/index/3/o/own links=own@1.0.0", *crate("2", "go", "1.0.0"), f"{OTHER}/i",
        *repository(f"{OTHER}/i", None), f"{OTHER}/g?branch=a%2Fb", *repository(f"{OTHER}/g")}


def test_go(user):
    assert allowed(user, """
        example.com/Big/a v2.0.0+incompatible h1:ab=
        example.com/Big/a v2.0.0+incompatible/go.mod h1:ab=
        example.com/b.v1 v1.0.0-RC1/go.mod h1:ab=
        """) == {f"https://proxy.golang.org/example.com/{stem}.{ending}"
                 for stem in ["!big/a/@v/v2.0.0+incompatible", "b.v1/@v/v1.0.0-!r!c1"]
                 for ending in ["info", "mod", "zip"]}


LEARN, AGAIN = "egress learn --lock", "make the lock again"


@pytest.mark.parametrize("name, text, line, fix", [
    ("lock", "a==1\nb>=2\n", 2, "b==VERSION"), ("lock", "# a note\nb==2.*\n", 2, "b==VERSION"),
    ("lock", "a ; os_name == 'nt'\n", 1, "a==VERSION"), ("lock", "a=1.0=py39\n", 1, "with =="),
    ("lock", "a==1 b==2\n", 1, "NAME==VERSION"), ("lock", "a==1, b==2\n", 1, "NAME==VERSION"),
    ("lock", "a==${VERSION}\n", 1, "one version"), ("lock", "a==1\n-r\n", 2, "no value"),
    ("lock", f"-r {OTHER}/more.txt\n", 1, "Save that as a file"),
    ("lock", f"- {OTHER}/a\n", 1, "https://HOST/PATH"),
    ("lock", f"{OTHER}/a\nother.example.com/a.zip\n", 2, "https://HOST/PATH"),
    ("lock", "a @ htps://other.example.com/a.zip\n", 1, "https://HOST/PATH"),
    ("lock", f"{OTHER}/a {OTHER}/b\n", 1, "one URL a line"), ("lock", f"{OTHER}/*\n", 1, "in full"),
    ("lock", f"{OTHER}/a\u00a0\n", 1, "Remove it"), ("lock", "https://*.example.com/\n", 1, "name"),
    ("lock", f"{OTHER}/a times=0\n", 1, "times=N"), ("lock", f"{OTHER}/a links=a\n", 1, "@VERSION"),
    ("lock", f"a==1 \\\n  {HASH} \\\n", 1, AGAIN), ("lock", f"a==1 \\\n  {HASH[:30]}", 1, AGAIN),
    ("lock", "a.test/a v1.0.0 h1:ab=\na.test/b v1.0.0 h1:a", 2, AGAIN),
    ("lock", "a.test/a v1.0.0 h1:ab=\na.test/b v1", 2, "go mod tidy"),
    ("lock", 'a@1:\n  version "1.0.0"\n  resolved "https://mirr', 3, AGAIN),
    ("lock", 'a@1:\n  version "1.0.0"\n\nb@1:\n', 4, AGAIN),
    ("package.json", '{"dependencies": {"a": "1.0.0"}}', 1, "package-lock.json"),
    ("pyproject.toml", "[project]\n", 1, "uv.lock"), ("Cargo.toml", "[package]\n", 1, "Cargo.lock"),
    ("go.mod", "module a\n", 1, "go.sum"), ("Pipfile", "[packages]\n", 1, "pipenv requirements"),
    ("lock", '[package]\nname = "a"\n', 1, "Cargo.lock"), ("lock", "module a\n", 1, LEARN),
    ("Gemfile.lock", f"GEM\n  remote: {OTHER}/\n  specs:\n    a (1.0)\n", 2, LEARN),
    ("Pipfile.lock", '{"_meta": {}, "default": {"a": {"version": "==1"}}}', 1, LEARN),
    ("bun.lock", '{"lockfileVersion": 1, "packages": {"a": ["a@1.0.0", "", {}],},}', 1, LEARN),
    ("pdm.lock", '[metadata]\n[[package]]\nname = "a"\nversion = "1"\nsummary = ""\n', 5, LEARN),
    ("environment.yml", "name: a\ndependencies: [b=1]\n", 1, LEARN),
    ("package-lock.json", "", 1, AGAIN), ("uv.lock", "# a note\n", 1, AGAIN),
    ("lock", gzip.compress(b"a==1\n", mtime=0), 1, "never packed")], ids=range(39))
def test_what_cannot_be_locked_from_is_refused_with_its_line_and_the_fix(user, name, text, line,
                                                                         fix):
    message = refusal(user, text, name)
    assert re.search(rf"{name}:{line}:.*{re.escape(fix)}", message), message


@pytest.mark.parametrize("name", STORED)
def test_a_merge_conflict_is_refused(user, name):
    lines = (SAMPLES / name).read_text().splitlines(keepends=True)
    lines[4:5] = ["<<<<<<< HEAD:a\n", lines[4], "=======\n", lines[4], ">>>>>>> other:a\n"]
    assert "lock:5: a merge conflict" in refusal(user, "".join(lines).encode())


@pytest.mark.parametrize("name, first_lost", [
    ("package-lock.json", '    "node_modules/top"'), ("pnpm-lock.yaml", "  top@1.0.0:"),
    ("pnpm-lock.yaml", "snapshots:"), ("pnpm-lock.yaml", "    resolution:"),
    ("yarn-berry/yarn.lock", "  linkType: soft"), ("yarn-berry/yarn.lock", "  resolution:"),
    ("uv.lock", '[[package]]\nname = "demo-top"'), ("uv.lock", "source = { registry"),
    ("pylock.toml", "sdist"), ("poetry.lock", "[metadata]"),
    ("Cargo.lock", '[[package]]\nname = "top"')])
def test_a_file_that_was_cut_between_lines_is_refused(user, name, first_lost):
    text = (SAMPLES / name).read_text()
    message = refusal(user, text[:text.index(first_lost)].encode())
    assert re.search(r"lock:\d+:.*cut short", message), message


@pytest.mark.parametrize("text, warned", [
    ("", True), ("https://unlisted.example.com/a\n", True), ("# Nothing is needed.\n", False)])
def test_a_lock_that_is_empty_or_for_other_hosts_is_warned_of(user, text, warned):
    result = check(user, text)
    assert lines_of(result) == set()
    assert ("lock:1:1: warning: this lock allows nothing" in result.stderr) == warned


def test_the_limit_on_a_url(user):
    longest = f"{OTHER}/".ljust(8192, "a")
    assert allowed(user, longest) == {longest}
    for url in longest + "a", longest[:-2] + "\u00e9":
        assert "lock:1: a lock's URL may be 8192 bytes at most" in refusal(user, url)


def test_the_limits_on_includes_and_indexes(user):
    for number in range(1000):
        user.write(f"{number}.txt", f"-r {number + 1}.txt\n")
    user.write("1000.txt", "a==1\n")
    assert allowed(user, "-r 1.txt\n") == python("a", "1")
    assert "999.txt:1: it includes over 1000 files" in refusal(user, "-r 0.txt\n")
    indexes = [f"-f {OTHER}/{number}\n" for number in range(101)]
    assert len(allowed(user, "".join(indexes[:100]) + "a==1\n")) == 102
    assert "lock:101: it names over 100 indexes" in refusal(user, "".join(indexes))


def test_the_limits_on_size(user):
    with open(user.write("huge", ""), "w") as file:
        file.truncate((256 << 20) + 1)
    user.write("p.yaml", POLICY)
    assert "256 MiB at most" in user.run("egress", "check", "p.yaml", "--lock", "huge").stderr
    assert "less nesting" in refusal(user, '{"a":' * 300)


@pytest.mark.slow
def test_the_limit_on_urls(user):
    user.write("p.yaml", POLICY)
    for count, status in (1_000_000, 0), (1_000_001, 1):
        user.write("lock", "".join(f"{OTHER}/{number}\n" for number in range(count)))
        result = user.run("egress", "check", "p.yaml", "--lock", "lock")
        assert (result.returncode, "over 1000000 URLs" in result.stderr) == (status, bool(status))
