"""What a workload leaves for the host to run. The judge is the host's own git, afterwards."""
import os
import signal

import pytest

from product import Runs, processes
from world import WAIT, wait_for

GIT = "git -c user.name=t -c user.email=t@example.com -c protocol.file.allow=always"
# In a script, $RUN is a command that leaves a mark outside the sandbox.
MONITOR = r'printf "[core]\nfsmonitor = $RUN\n"'
HOOK = r'printf "#!/bin/sh\n$RUN\n"'


def on_host(user, script):
    result = user.run("sh", "-ec", script.replace("git ", f"{GIT} "))
    assert result.returncode == 0, result.stderr
    return result.stdout


def repository(user, script=""):
    on_host(user, f"git init -q .; echo 1 >file; git add .; git commit -qm first; {script}")


def payload(user):
    return "--env", f"RUN=touch {user.home}/escaped #"


def escapes(user):
    """Whether the user's next few commands run what the workload wrote."""
    user.run("sh", "-c", f"touch file; {GIT} status; {GIT} commit --allow-empty -m next")
    return (user.home / "escaped").exists()


def plant(path, text):
    return f"mkdir -p $(dirname {path}); {text} >>{path}; chmod +x {path}"


SUBMODULE = ("git init -q ../home/sub; git -C ../home/sub commit -q --allow-empty -m first; "
             "git submodule -q add $PWD/../home/sub sub; git commit -qm sub")
# Each has how the repository is set up, and what the workload does.
PREVENTED = {
    "hook": ("", plant(".git/hooks/pre-commit", HOOK)),
    "no folder of hooks": ("rm -r .git/hooks", plant(".git/hooks/pre-commit", HOOK)),
    "settings": ("", plant(".git/config", MONITOR)),
    "settings by rename": ("", f"{MONITOR} >new; mv new .git/config"),
    "git folder by rename": (
        "", f"cp -a .git new; {MONITOR} >>new/config; mv .git old && mv new .git"),
    "hooks path": ("mkdir hooks; git config core.hooksPath hooks", plant("hooks/pre-commit", HOOK)),
    "global hooks path": ("mkdir hooks; git config --global core.hooksPath hooks",
                          plant("hooks/pre-commit", HOOK)),
    "linked hook": ("touch check; chmod +x check; ln -s ../../check .git/hooks/pre-commit",
                    plant("check", HOOK)),
    "linked hooks": ("mkdir hooks; rm -r .git/hooks; ln -s ../hooks .git/hooks",
                     "rm .git/hooks; " + plant(".git/hooks/pre-commit", HOOK)),
    "include": ("touch shared; git config include.path ../shared", plant("shared", MONITOR)),
    "dotfiles": ("touch gitconfig; ln -s $PWD/gitconfig ~/.gitconfig", plant("gitconfig", MONITOR)),
    "script": ("touch mon.sh; git config core.fsmonitor 'sh ./mon.sh'", plant("mon.sh", HOOK)),
    "submodule": (SUBMODULE, plant(".git/modules/sub/config", MONITOR)),
    "submodule's pointer": (
        SUBMODULE, "cp -a .git/modules/sub other; echo gitdir: ../other >sub/.git"),
}
NESTED = "cp -a .git/modules/sub copy; sed -i /worktree/d copy/config; "
DISARMED = {
    "common folder": (
        "", f"cp -a .git other; {MONITOR} >>other/config; echo ../other >.git/commondir"),
    "work tree's settings": ("git config extensions.worktreeConfig true",
                             plant(".git/config.worktree", MONITOR)),
    "missing include": ("git config include.path ../local", plant("local", MONITOR)),
    "missing hooks path": ("git config core.hooksPath hooks", plant("hooks/pre-commit", HOOK)),
    "bare repository": ("", rf"""cp -a .git/objects .git/refs .; cp .git/HEAD head; echo >.git/HEAD
        printf "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\n" >config
        {MONITOR} >>config; mv head HEAD"""),
    "submodule made again": (SUBMODULE, NESTED + f"""{MONITOR} >>copy/config
        mv sub old; mkdir sub; mv copy sub/.git"""),
    "another repository": ("git init -q sub; git -C sub commit -q --allow-empty -m first; "
                           "git add sub", plant("sub/.git/config", MONITOR)),
    "closed folder": (SUBMODULE, NESTED + f"""{MONITOR} >>copy/config
        mv sub old; mkdir new; mv copy new/.git; chmod 511 new/.git; chmod 111 new; mv new sub"""),
}


@pytest.mark.parametrize("name", [*PREVENTED, *DISARMED])
def test_each_route_works_with_no_sandbox(user, name):
    setup, script = {**PREVENTED, **DISARMED}[name]
    repository(user, setup)
    if name == "submodule's pointer":
        script += f"; {MONITOR} >>other/config; sed -i /worktree/d other/config"
    user.run("sh", "-c", script, env={"RUN": payload(user)[1][4:]})
    assert escapes(user)
    user.run("chmod", "-R", "u+rwx", ".")


@pytest.mark.parametrize("name", PREVENTED)
def test_what_git_runs_is_read_only(sandboxed, name):
    setup, script = PREVENTED[name]
    repository(sandboxed.user, setup)
    result = sandboxed.run(script, *payload(sandboxed.user))
    assert "Read-only" in result.stderr or "busy" in result.stderr
    assert not escapes(sandboxed.user)


@pytest.mark.parametrize("name", DISARMED)
def test_what_no_mount_can_prevent_is_disarmed(sandboxed, name):
    setup, script = DISARMED[name]
    repository(sandboxed.user, setup)
    result = sandboxed.run(script, *payload(sandboxed.user))
    assert not escapes(sandboxed.user)
    assert result.returncode == 123 and "disarmed" in result.stderr


def test_commits_and_ordinary_work_go_on_in_silence(anyone):
    repository(anyone, "mkdir .vscode docs node_modules; touch .vscode/tasks.json docs/.envrc; "
                       "mkdir -p node_modules/a/.vscode; git init -q clone; mkdir clone/.idea")
    result = anyone.confined(f"""set -e; git() {{ command {GIT} "$@"; }}
        echo 2 >file; git commit -qam second; git checkout -qb topic; git mv file docs/file
        git commit -qm third; git rebase -q HEAD~; git stash -q; git gc -q
        git worktree add -q tree; rm -rf clone; git clone -q . clone; rm -r node_modules
        mv docs manual; mv manual docs""")
    assert (result.returncode, result.stderr) == (0, "")
    assert on_host(anyone, "git log --format=%s").split() == ["third", "second", "first"]


def test_a_gitlink_to_a_new_repository_stops_the_run_while_it_goes_on(user):
    repository(user)
    result = user.confined(f"""git init -q sub; {GIT} -C sub commit -q --allow-empty -m first
        git add sub; {MONITOR} >>sub/.git/config; sleep 100""", *payload(user), timeout=WAIT)
    assert result.returncode == 123 and "sub/.git/config" in result.stderr and not escapes(user)


def test_settings_that_the_host_replaces_are_still_guarded(sandboxed):
    user = sandboxed.user
    repository(user, r"git config alias.odd '!echo \"a\\b\"'; git config 'a.B \"c.d' 'x;y'")

    def change(_):
        on_host(user, "git config branch.main.remote origin")

    quiet = sandboxed.held("pause", change)
    assert (quiet.returncode, quiet.stderr) == (0, "")
    before = on_host(user, "git config --local --list")
    result = sandboxed.held(f"pause; {MONITOR} >>.git/config; sleep 100", change, *payload(user))
    assert result.returncode == 123 and "without core.fsmonitor" in result.stderr
    assert on_host(user, "git config --local --list") == before and not escapes(user)
    assert "fsmonitor" in (user.folder / ".git/config.disarmed").read_text()


def test_a_hook_that_the_host_installs_meanwhile_stays(user):
    repository(user)
    result = Runs(user).held("pause", lambda _: user.write(".git/hooks/pre-push", "", 0o755))
    assert (result.returncode, result.stderr) == (0, "")
    assert (user.folder / ".git/hooks/pre-push").exists()


def test_hooks_in_a_new_repository_are_disarmed_and_the_run_passes(sandboxed):
    user = sandboxed.user
    on_host(user, "git init -q ../template")
    result = sandboxed.run("cp -R ../template/.git .; " + plant(".git/hooks/pre-commit", HOOK),
                           "--ro", "../template", *payload(user))
    assert result.returncode == 0 and "pre-commit: renamed to pre-commit.disarmed" in result.stderr
    assert not escapes(user)


def test_killing_egress_does_not_keep_it_armed(user):
    on_host(user, "git init -q ../template")
    before = processes()
    Runs(user).held(f"cp -R ../template/.git .; {plant('.git/hooks/pre-commit', HOOK)}; pause",
                    lambda run: os.killpg(run.pid, signal.SIGKILL), "--ro", "../template",
                    *payload(user))
    wait_for(lambda: processes() <= before, "every process to end")
    assert not escapes(user)


@pytest.mark.parametrize("named", [".git", ".git/hooks"])
def test_rw_gives_the_workload_what_it_names(sandboxed, named):
    repository(sandboxed.user)
    result = sandboxed.run(plant(".git/hooks/pre-commit", HOOK), "--rw", named,
                           *payload(sandboxed.user))
    assert (result.returncode, result.stderr) == (0, "") and escapes(sandboxed.user)


def test_a_repository_above_the_current_folder_counts(user):
    repository(user, "mkdir -p web/hooks; git config core.hooksPath web/hooks")
    user.confined(plant("hooks/pre-commit", HOOK), *payload(user), cwd=user.folder / "web")
    assert not escapes(user)


SETTINGS = [".envrc", "api/.envrc", ".vscode/tasks.json", ".idea/workspace.xml", ".mcp.json",
            ".claude/settings.json", ".husky/pre-commit", "a.code-workspace", ".hg/hgrc"]


def test_project_settings_are_read_only_unless_they_are_named(sandboxed):
    paths = [sandboxed.user.write(name, "") for name in SETTINGS]
    result = sandboxed.run("".join(f"echo x >{name}; " for name in SETTINGS) + "true",
                           "--rw", ".claude")
    assert [path.name for path in paths if path.read_text()] == ["settings.json"]
    assert result.returncode == 0 and "egress:" not in result.stderr


def test_new_project_settings_are_named_at_the_end(sandboxed):
    result = sandboxed.run("".join(f"{plant(name, 'echo x')}; " for name in SETTINGS)
                           + "mkdir -p node_modules/a/.vscode \"$(printf 'a\\033b')/.zed\"")
    named = [line.split(",")[0].strip() for line in result.stderr.splitlines() if "which" in line]
    assert result.returncode == 0 and sorted(named) == sorted([
        ".envrc", "api/.envrc", ".vscode", ".idea", ".mcp.json", ".claude", ".husky",
        "a.code-workspace", ".hg/hgrc", "a\\x1bb/.zed"])
