import contextlib
import itertools
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

import daemons
import shim as shims
import world
from deployment import Deployment
from product import REPOSITORY, USERS, Runs, Sandbox, User
from web import Authority, Site
from world import OK, sh


def pytest_addoption(parser):
    parser.addoption("--soak-seconds", type=int, default=8)
    parser.addoption("--posts", type=int, default=1000)
    parser.addoption("--every-hole", action="store_true", help="for scripts/live-fences")
    parser.addoption("--claims", type=Path, metavar="FOLDER",
                     help="share the tests with the other runs that are given this folder")


def pytest_sessionstart():
    if "BUILD" not in os.environ or not world.is_sealed():
        pytest.exit("These tests run only in namespaces with no uplink: use tests/system/run", 2)
    # A shell's background job ignores these, and so would every command under test.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


# One run of the canary starts hundreds of processes, which a sanitizer slows several times over.
# So of the files that run it in most tests, a sanitized build gets only the tests named here. They
# make no full run. The same goes for the tests that run a package manager against `mirrors`.
COSTLY = {"image", "mirrors", "deployment"}
SANITIZED_ONLY = {
    "test_canary.py": ["only_reads", "bad_input", "never_ran", "admits_anyone"],
    "test_holes.py": [], "test_holes_sound.py": ["stray_packet"], "test_log.py": [],
    "test_around.py": ["left_alone"], "test_cross.py": ["login"], "test_delivery.py": [],
    "test_edges.py": ["no_token"], "test_page.py": [], "test_report.py": ["[leaked", "[open"],
    "test_signing.py": ["new_key"], "test_learn.py": ["image_pull"],
    "test_ci.py": [], "test_examples.py": [], "test_image_probes.py": ["python"],
    "test_project_probes.py": ["guards_nothing", "failed_run"],
    "test_lock_clients.py": ["[pip]", "[npm]"],
    "test_live.py": ["all_eight", "garbage"], "test_witness.py": ["own_services"],
    "test_install.py": [], "test_runners.py": ["chroot_leaks_in_every_class[root"],
    "test_selftest.py": []}


def is_sanitized():
    return "SANITIZE:BOOL=ON" in Path(os.environ["BUILD"], "CMakeCache.txt").read_text()


def pytest_configure(config):
    config.addinivalue_line("markers", "image: it uses an image, as every run of the canary does")
    config.addinivalue_line("markers", "slow: scripts/test runs it only with --slow")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if "image" in item.fixturenames:
            item.add_marker("image")
    kept = {item for item in items if not is_sanitized() or COSTLY.isdisjoint(item.fixturenames)
            or any(words in item.name for words in SANITIZED_ONLY.get(item.path.name, [""]))}
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


def claim_each(items, folder):
    """The runs of reports.py are slow and are kept, so the tests that read them go together."""
    readers = [item for item in items if hasattr(item.module, "Run")]
    others = [[item] for item in items if not hasattr(item.module, "Run")]
    for number, group in enumerate([readers, *others]):
        try:
            (folder / str(number)).touch(exist_ok=False)
        except FileExistsError:
            continue
        yield from group


def pytest_runtestloop(session):
    folder = session.config.getoption("--claims")
    if not folder or session.testsfailed:
        return None
    claimed = claim_each(session.items, folder)
    for item, following in itertools.pairwise(itertools.chain(claimed, [None])):
        session.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
    return True


def replace(scratch, path, text):
    """Changes a file of /etc, for this mount namespace alone."""
    copy = scratch / Path(path).name
    copy.write_text(text)
    target = Path(os.path.realpath(path))
    if target.is_relative_to("/run"):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
    sh("mount", "--bind", copy, target)


@pytest.fixture(scope="session", autouse=True)
def scratch():
    os.umask(0o022)
    # No image's name may hold "-_". A test that makes one from a path then fails on every run.
    folder = Path(tempfile.mkdtemp(prefix="egress-tests-_", dir="/var/tmp"))
    sh("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)
    sh("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    for name in "caches", "sanitizer":
        (folder / name).mkdir()
        (folder / name).chmod(0o1777)
    added = [(name, uid) for name, uid in USERS.items() if uid]
    replace(folder, "/etc/passwd", Path("/etc/passwd").read_text() + "".join(
        f"{name}:x:{uid}:{uid}::{folder}/{name}:/bin/sh\n" for name, uid in added))
    for path in "/etc/subuid", "/etc/subgid":
        replace(folder, path, "ranged:700000:65536\n")
    replace(folder, "/etc/resolv.conf", f"search corp.test\nnameserver {world.RESOLVER}\n")
    replace(folder, "/etc/hosts", f"127.0.0.1 localhost\n{OK} listed.example.com\n")
    world.wire()
    yield folder
    sh("umount", "--lazy", folder)
    folder.rmdir()


@pytest.fixture(scope="session")
def authority(scratch):
    return Authority(scratch)


@pytest.fixture(scope="session")
def prefix(scratch):
    """Every test runs the commands as installed, in a prefix that the build has never seen."""
    sh("cmake", "--install", os.environ["BUILD"], "--prefix", scratch / "a prefix")
    return scratch / "a prefix"


@pytest.fixture(scope="session")
def sanitized():
    return is_sanitized()


@pytest.fixture(scope="session")
def instrumented():
    return is_sanitized() or "COVERAGE:BOOL=ON" in Path(
        os.environ["BUILD"], "CMakeCache.txt").read_text()


@pytest.fixture
def shim(scratch):
    """shim(user) gives the knobs of that user's proxies."""
    if is_sanitized():
        pytest.skip("the sanitizers replace the same functions")
    library = shutil.copy(Path(os.environ["BUILD"], "tests/system/libshim.so"), scratch)
    return lambda user: shims.install(user, library)


# LeakSanitizer says this, and finds nothing, if a process is killed while it is being checked.
KILLED_IN_LEAK_CHECK = re.compile(r"==\d+==Unable to get registers from thread \d+\.\n")


@pytest.fixture
def make_user(scratch, prefix, authority):
    reports = scratch / "sanitizer"
    environment = {
        "PATH": f"{prefix}/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", "LANG": "C.UTF-8",
        "SSL_CERT_FILE": str(authority.certificate),
        "ASAN_OPTIONS": f"log_path={reports}/asan", "UBSAN_OPTIONS": f"log_path={reports}/ubsan"}
    made = []

    def make(name):
        made.append(User(name, scratch, environment))
        return made[-1]

    yield make
    for user in made:
        # A sandbox that is ending removes its own files, which shutil.rmtree takes for an error.
        sh("rm", "-rf", user.base)
    found = []
    for path in reports.iterdir():
        found += [KILLED_IN_LEAK_CHECK.sub("", path.read_text())]
        path.unlink()
    assert not any(found), found


@pytest.fixture(params=["root", "tester"])
def anyone(request, make_user):
    return make_user(request.param)


@pytest.fixture
def user(make_user):
    return make_user("tester")


@pytest.fixture(scope="session")
def resolver(scratch):
    return world.Resolver()


@pytest.fixture(autouse=True)
def dns(resolver):
    resolver.reset()
    return resolver


@pytest.fixture
def capture():
    made = world.Capture()
    yield made
    made.socket.close()


@pytest.fixture
def serve():
    servers = []

    def start(handler, port, address=OK, **options):
        servers.append(world.Server(handler, address, port, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def site(serve):
    """ok.example.com, by plain HTTP."""
    made = Site()
    made.server = serve(made, 80)
    return made


@pytest.fixture
def secure_site(serve, authority):
    """ok.example.com, by HTTPS."""
    made = Site(authority.server("ok.example.com", "other.example.com"))
    made.server = serve(made, 443)
    return made


@pytest.fixture
def up(user):
    sandboxes = []

    def start(policy="allow: [ok.example.com]", *flags, **options):
        sandboxes.append(Sandbox(user, f"box{len(sandboxes)}", policy, *flags, **options))
        return sandboxes[-1]

    yield start
    for sandbox in sandboxes:
        sandbox.down()


@pytest.fixture
def filler(user):
    """Puts the first sandbox's log on a disk with 8 KiB to spare. Removing this file frees more."""
    small = user.base / "small"
    small.mkdir()
    sh("mount", "-t", "tmpfs", "-o", "size=16k", "tmpfs", small)
    (small / "filler").write_bytes(bytes(8192))
    os.symlink(small / "log", user.base / "box0.jsonl")
    os.lchown(user.base / "box0.jsonl", user.uid, user.uid)
    yield small / "filler"
    sh("umount", "--lazy", small)


@pytest.fixture(scope="session")
def image(scratch):
    def build(recipe):
        layout = scratch / "images" / recipe
        if not layout.exists():
            sh(REPOSITORY / "images/recipes/build", recipe, layout)
        return f"oci:{layout}:latest"

    return build


@pytest.fixture(scope="session")
def programs(scratch):
    """The clients, where an ordinary user can reach them wherever the checkout and Rust are."""
    build = REPOSITORY / "build"
    for name, source in {"conda": build / "clients/conda", "npm": build / "clients/npm",
                         "debian": build / "clients/debian", "peers": build / "peers",
                         "rust": os.environ["RUST"]}.items():
        (scratch / "clients" / name).mkdir(parents=True, exist_ok=True)
        if os.path.isdir(source) and not os.path.ismount(scratch / "clients" / name):
            sh("mount", "--bind", "-o", "ro", source, scratch / "clients" / name)
    return scratch / "clients"


@pytest.fixture
def deployment(make_user):
    """No witness is running yet."""
    with contextlib.ExitStack() as stack:
        yield Deployment(make_user("root"), stack)


@pytest.fixture(params=["host", "image"])
def sandboxed(request, anyone):
    """`egress run` by each user, on the system's folders and in an image."""
    in_image = request.param == "image"
    return Runs(anyone, ["--image", request.getfixturevalue("image")("busybox")]
                if in_image else [])


@pytest.fixture
def front(user, authority, serve, dns):
    """Starts nginx for every example.com host. Its /app/ leads to the Site `front.app`."""
    names = [f"{label}.example.com" for label in ["ok", "other", "auth", "cdn"]]
    dns.records.update({name: [OK] for name in names})
    with contextlib.ExitStack() as stack:
        def start(locations="", **options):
            start.log = stack.enter_context(
                daemons.nginx(start.folder, authority.issue(*names), locations, **options))

        start.folder = user.base / "server"
        start.www = start.folder / "www"
        start.www.mkdir(parents=True)
        start.app = Site()
        serve(lambda connection: start.app(connection), daemons.BACKEND)
        yield start


@pytest.fixture
def registry(user, front, image):
    """An empty registry at ok.example.com, and the image `oci:local` to push to it."""
    front(f"location /v2/ {{ proxy_pass http://{OK}:5000; }}")
    shutil.copytree(image("busybox").split(":")[1], user.folder / "local")
    with daemons.registry(front.folder) as issue:
        front.app.routes["/app/token"] = issue
        yield
