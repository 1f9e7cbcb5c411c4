"""The installed completion, driven by the Tab key in real shells."""
import contextlib

import pytest

from helps import flags_of, helps
from terminal import Terminal

# In each, Ctrl-T prints the line so far, and clears it.
BASH = r"""bind -x '"\C-t": printf "<<%s>>\n" "$READLINE_LINE"; READLINE_LINE='
"""
SHELLS = {
    "bash": BASH + 'for file in "$SHARE"/bash-completion/completions/*; do . "$file"; done',
    "bash-completion": BASH + "XDG_DATA_DIRS=$SHARE; . /usr/share/bash-completion/bash_completion",
    "zsh": """fpath=("$SHARE/zsh/site-functions" $fpath); autoload compinit; compinit -u -D
        show() { print -r -- "<<$BUFFER>>"; BUFFER= }; zle -N show; bindkey -e; bindkey '^T' show
        unsetopt auto_remove_slash auto_param_keys; ZLE_REMOVE_SUFFIX_CHARS=""",
}


@pytest.fixture(params=SHELLS)
def complete(request, user, prefix):
    """Gives the line that the shell makes of some text and a Tab."""
    rc = user.write("rc/.zshrc", SHELLS[request.param] + "\nPS1='ready> '\n")
    argv = ["zsh", "-d", "-i"] if request.param == "zsh" else ["bash", "--rcfile", rc, "-i"]
    env = {"SHARE": str(prefix / "share"), "ZDOTDIR": str(rc.parent), "TERM": "dumb"}
    with contextlib.closing(Terminal(user, *argv, env=env)) as terminal:
        def press_tab(text):
            terminal.type(f"{text}\t\x14")
            found = terminal.expect(r"<<(.*)>>")
            assert "_egress" not in found.string and "_arguments" not in found.string
            return found[1]

        terminal.expect("ready> ")
        yield press_tab


def test_every_command_and_flag(complete, prefix):
    for name, text in helps(prefix).items():
        if " " in name:
            assert complete(name) == f"{name} "
        for flag in flags_of(text) | {"--help"}:
            if not any(other.startswith(flag) for other in flags_of(text) - {flag}):
                assert complete(f"{name} {flag}") in (f"{name} {flag} ", f"{name} {flag}=")


def test_values(complete, user, up):
    user.write("my policy.yaml", "")
    user.write("reports/report.json", "")
    user.write("report.txt", "")
    up()
    for typed, added in [
            ("egress rel", "oad "), ("canary self", "test "),
            ("egress import smo", "kescreen "), ("egress import hosts report.t", "xt "),
            ("egress run --preset py", "pi "), ("egress run --preset=doc", "ker-hub "),
            ("egress run --preset ru", "bygems "), ("egress learn --lock report.t", "xt "),
            ("egress run -p my", "\\ policy.yaml "), ("egress run --policy=my", "\\ policy.yaml "),
            ("egress run --allow a.example.com:22 --upstream-v", "et "),
            ("egress run --env SHAR", "E "), ("egress log --decision d", "eny "),
            ("egress down b", "ox0 "), ("egress reload --read a.example.com:8443 b", "ox0 "),
            ("canary run oci:app:1 --class nei", "ghbour "), ("canary run a --runtime runs", "c "),
            ("canary verify rep", "orts/"), ("canary diff reports report.t", "xt "),
            ("egress run --job 1 -- sha256s", "um "), ("egress run --job=1 sha256s", "um "),
            ("egress run -- cat report.t", "xt "),
            # Nothing fits these.
            ("egress run -- true --upstream-v", ""), ("egress down --pol", ""),
            ("egress run --preset ad", ""),
            ("egress run --job rep", ""), ("egress up b", ""), ("egress down box0 b", "")]:
        assert complete(typed) == typed + added
