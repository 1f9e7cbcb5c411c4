"""What a workload leaves for the host to run. The judge is the host's own git, afterwards."""
import os
import signal

import pytest

from product import Runs, processes, status_of
from web import Site
from world import STRANGER, WAIT, wait_for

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
    user.run("sh", "-c", f"touch file; {GIT} status; {GIT} commit --allow-empty; {GIT} status",
             env={"GIT_EDITOR": "sed -i 1i#"})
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
INNER = "git init -q sub; git -C sub commit -q --allow-empty -m first; git add sub"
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
    "another repository": (INNER, plant("sub/.git/config", MONITOR)),
    "link for a message": ("", f"ln -sf config .git/COMMIT_EDITMSG; {MONITOR} >.git/MERGE_MSG"),
    "link through /proc": (INNER, f"cp sub/.git/config sub/notes; {MONITOR} >>sub/notes; "
                           "ln -sf /proc/self/cwd/notes sub/.git/config"),
    "padded pointer": (INNER, rf"""cp -a sub/.git sub/c; rm sub/c/HEAD; {MONITOR} >>sub/c/config
        (echo ../c; head -c 1200000 /dev/zero | tr '\0' '\n') >new; mv new sub/.git/commondir"""),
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


def test_disarming_one_file_does_not_bring_another_into_force(user):
    """The workload's last words race with the watcher, so a repository of its own holds them."""
    repository(user)
    result = user.confined(f"""git init -q new; cp -a new/.git clean; mv new/.git/HEAD head
        echo ../../clean >new/.git/commondir; {MONITOR} >>new/.git/config; mv head new/.git/HEAD""",
                           *payload(user))
    user.run("git", "-C", "new", "status")
    assert result.returncode == 123 and not escapes(user)


def test_disarming_copies_nothing_from_a_hidden_file(anyone):
    hidden = anyone.write("../home/other", "[remote \"a\"]\nurl = a-secret\n[core]\neditor = vi\n")
    result = anyone.confined(f"git init -q new; ln -sf {hidden} new/.git/config")
    assert "removed; it was a link" in result.stderr and "core.editor" not in result.stderr
    assert not os.path.lexists(anyone.folder / "new/.git/config") and hidden.exists()


def test_the_users_own_hook_is_not_disarmed_through_a_link(user):
    repository(user)
    hook = user.write(".git/hooks/pre-push", "", 0o755)
    user.confined("git init -q new; rm -r new/.git/hooks; ln -s ../../.git/hooks new/.git/hooks")
    assert hook.exists() and not os.path.lexists(user.folder / "new/.git/hooks")


@pytest.mark.parametrize("host, stays", [("ok.example.com", True), ("no.test", False)])
def test_a_partial_clone_fetches_only_from_what_the_policy_allows(user, site, serve, host, stays):
    stranger = serve(Site(), 80, STRANGER)
    result = user.confined(f"""git init -q new; cd new; touch f; git add f; {GIT} commit -qm first
        rm -f .git/index .git/objects/$(git rev-parse HEAD^{{tree}} | sed 's|..|&/|')
        git remote add origin http://{host}/data; git config remote.origin.promisor true""",
                           "--read", "ok.example.com")
    user.run("git", "-C", "new", "status")
    assert (result.returncode == 0, bool(site.requests), stranger.accepted) == (stays, stays, 0)


def test_a_work_tree_cannot_be_aimed_at_protected_files(user):
    repository(user)
    result = user.confined("git init -q new; git -C new config core.worktree ../../.git/hooks")
    assert result.returncode == 123 and "without core.worktree" in result.stderr


def test_a_new_address_for_a_remote_is_named(user):
    repository(user)
    result = Runs(user).held("pause; git config remote.origin.pushurl https://no.test/",
                             lambda _: on_host(user, "git remote add origin https://a.test/"))
    assert result.returncode == 0 and "a new address for a remote" in result.stderr


def test_an_unknown_setting_in_a_new_repository_does_not_stop_the_run(user):
    repository(user)
    result = user.confined(f"git init -q new; git -C new config core.editor vi; {GIT} add file; "
                           "sleep 0.5; echo finished")
    assert (result.returncode, result.stdout) == (0, "finished\n") and "editor" in result.stderr


def test_the_workload_does_not_outlive_the_watcher(user):
    def kill(run):
        (watcher,) = [pid for pid in processes() if "(egress-watcher)" in status_of(pid)
                      and status_of(pid).rpartition(") ")[2].split()[1] == str(run.pid)]
        os.kill(watcher, signal.SIGKILL)
        run.wait(WAIT)

    result = Runs(user).held(f"git init -q .; {plant('.git/hooks/pre-commit', HOOK)}; pause", kill,
                             *payload(user))
    assert result.returncode == 123 and not escapes(user)


@pytest.mark.parametrize("meanwhile", ["true", "git -C new config --unset core.editor"])
def test_a_run_does_not_trust_what_another_left_when_it_began(user, meanwhile):
    def second(first):
        def end_first(_):
            first.stdin.write("\n")
            first.stdin.flush()
            first.wait(WAIT)

        Runs(user).held(f"{meanwhile}; pause; cp kept new/.git/config", end_first)

    Runs(user).held("git init -q new; git -C new config core.editor vi; cp new/.git/config kept; "
                    "pause", second)
    assert "editor" not in (user.folder / "new/.git/config").read_text()


def test_two_runs_at_once_leave_the_users_own_settings_alone(user):
    repository(user, "git config core.editor vi; git init -q new; git -C new config core.editor vi")
    results = []
    results.append(Runs(user).held("pause", lambda _: results.append(user.confined("true"))))
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 2


@pytest.mark.parametrize("key", ["rebase.instructionFormat", "format.outputDirectory"])
def test_a_setting_is_harmless_only_if_its_key_is_known(user, key):
    result = user.confined(f"git init -q new; git -C new config {key} x")
    assert f"without {key.lower()}" in result.stderr


def test_a_program_that_comes_first_on_the_users_path_is_disarmed_or_named(user):
    path = {"PATH": f"{user.folder}/venv:{user.environment['PATH']}"}
    result = user.confined("mkdir new; install /dev/null new/ls; cp new/ls new/own; "
                           "cp new/ls new/git; mv new venv", env=path)
    assert "venv/ls, which your shell" in result.stderr and "own" not in result.stderr
    assert result.returncode == 123 and not (user.folder / "venv/git").exists()


def test_a_folder_that_hides_its_entries_is_refused(user):
    repository(user)
    user.folder.chmod(0o311)
    assert "chmod u+r" in user.confined("true").stderr
    user.folder.chmod(0o755)


def test_what_a_hook_calls_and_the_next_runs_policy_are_named(user):
    repository(user)
    user.write(".git/hooks/pre-commit", "exec ./scripts/check", 0o755)
    user.write("scripts/check", "")
    result = user.confined("echo x >scripts/check; echo x >policy.yaml")
    assert "scripts/check, which" in result.stderr and "policy.yaml, which" in result.stderr


def test_a_folder_that_settings_link_to_is_read_only(user):
    script = user.write("tools/hooks/run", "")
    (user.write(".claude/settings.json", "").parent / "hooks").symlink_to("../tools/hooks")
    assert user.confined("echo x >tools/hooks/run").returncode == 1 and not script.read_text()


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
