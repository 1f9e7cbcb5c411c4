"""A shallow clone is deepened under a locked `git-fetch` as directly, whoever made it."""
import pytest

from test_downloads import URL, origin, succeed  # noqa: F401
from world import sh

FLAGS = "--preset", "github=ok.example.com", "--lock", "../urls.txt"
STATE = "git rev-list --all | sort; echo ends; sort .git/shallow; git fsck --no-dangling"


@pytest.fixture
def grow(user, origin):  # noqa: F811
    """Adds commits to master, one a day. Every fifth merges a commit of its own."""
    user.write("../urls.txt", f"git+{URL}/app/origin")
    days = iter(range(10_000))

    def add(count, branch="master"):
        script = f"reset refs/heads/{branch}\nfrom {sh('git', '-C', origin, 'rev-parse', 'HEAD')}"
        for mark in range(1, count + 1):
            when = 2_000_000_000 + 86400 * next(days)
            body = f"committer t <t@no.test> {when} +0000\ndata 0\n"
            merges = mark % 5 == 0
            if merges:
                script += f"commit refs/side\nmark :{count + mark}\n{body}from :{mark - 3}\n"
            script += f"commit refs/heads/{branch}\nmark :{mark}\n{body}"
            script += f"merge :{count + mark}\n" * merges
        sh("git", "-C", origin, "fast-import", "--quiet", "--force", input=script)

    add(40)
    return add


def test_unshallow_gives_the_whole_history(user, grow):
    assert succeed(user.confined(
        f"git clone -q --depth 2 {URL}/app/origin . && git fetch -q --unshallow && "
        "git rev-parse --is-shallow-repository && git rev-list --count HEAD", *FLAGS)
    ) == "false\n51\n"


@pytest.mark.parametrize("news, flag", [
    (0, "--deepen 3"), (7, "--deepen 3"), (7, "--depth 20"), (7, "--depth 1"), (30, "--depth 3"),
    (7, "--shallow-since=@2001000000"), (1000, "--unshallow")])
def test_a_clone_from_elsewhere_deepens_as_it_does_directly(user, front, grow, news, flag):
    git = "git -c protocol.version=0 -c http.sslCAInfo=$SSL_CERT_FILE"
    succeed(user.run("sh", "-c", f"{git} clone -q --depth 4 {URL}/app/origin a; cp -r a b"))
    grow(news)
    direct = succeed(user.run("sh", "-c", f"cd a && {git} fetch -q {flag} && {{ {STATE}; }}"))
    front.app.requests.clear()
    fetch = f"git -c http.version=HTTP/{2 if news % 2 else 1.1} fetch -q {flag}"
    assert succeed(user.confined(f"cd b && {fetch} && {{ {STATE}; }}", *FLAGS)) == direct
    assert len(front.app.requests) < 50


def test_an_end_that_the_server_does_not_have_is_not_sent_and_not_ignored(user, front, grow):
    own = succeed(user.confined(f"""git clone -q --depth 2 {URL}/app/origin .
        git -c user.name=t -c user.email=t@no.test commit -q --allow-empty -m loot
        git rev-parse HEAD | tee -a .git/shallow""", *FLAGS)).strip()
    result = user.confined("git fetch --unshallow", *FLAGS)
    assert result.returncode != 0 and "an end outside the history" in result.stderr
    assert succeed(user.confined("git fetch -q --depth 3 && git rev-list --count origin/master",
                                 *FLAGS)) == "5\n"
    assert not front.app.saw(own)
