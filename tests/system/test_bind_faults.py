"""A `bind` that fails closes the sandbox that it meant, however its command line is wrong."""
import pytest

from product import Sandbox, echoes
from world import echo, wait_for

TCP = "allow: ['ok.example.com:7000']"
FAULTY = [
    ["--tenant", "", "box"], ["--tenant=", "box"], ["--tenant", "box"],
    ["--tenant", "--job", "7", "box"], ["--tenant", "two", "words", "box"],
    ["--tennant", "other", "box"], ["--tennant=other", "box"], ["--verbose", "box"],
    ["--job", "1", "--job", "other", "box"], ["-p", "a", "--policy", "b", "box"], ["--", "box"],
    ["", "box"], ["box", "--tennant", "other"], ["box", "other"], ["--log", "", "box"],
    ["--allow", "a.test", "b.test", "box"]]


@pytest.fixture
def box(anyone, serve):
    serve(echo, 7000)
    sandbox = Sandbox(anyone, "box", TCP)
    yield sandbox
    sandbox.down()


def test_a_faulty_command_line_closes_its_sandbox_and_no_other(anyone, box):
    other = Sandbox(anyone, "other", TCP)
    try:
        for words in FAULTY:
            connection = box.connect(port=7000)
            assert echoes(connection)
            result = anyone.run("egress", "bind", *words)
            assert result.returncode == 125 and "denies everything" in result.stderr, words
            assert (box.state(), other.state()) == ("closed", "up") and not echoes(connection)
            box.bind(TCP)
        for words in ["gone", "--tennant", "other"], ["--tenant", "other", "--job", "", "gone"], []:
            assert anyone.run("egress", "bind", *words).returncode == 125
            assert (box.state(), other.state()) == ("up", "up")
    finally:
        other.down()


def test_the_old_execution_does_not_wait_for_the_new_logs_reader(anyone, box):
    anyone.run("mkfifo", "fifo")
    connection = box.connect(port=7000)
    assert echoes(connection)
    with anyone.start("egress", "bind", "box", "--log", "fifo") as bind:
        try:
            wait_for(lambda: not echoes(connection), "the old execution to end")
            assert '"bind"' in anyone.run("head", "-1", "fifo").stdout
        finally:
            bind.kill()
