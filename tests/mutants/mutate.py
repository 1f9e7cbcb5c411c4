"""Removes each of the proxy's checks from a copy of the tree, and says which test notices.

Arguments choose the checks whose names hold them. It exits 1 if a removal goes unnoticed.
"""
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
COPY = ROOT / "build/mutants"


def run(*argv, cwd=COPY, check=True):
    return subprocess.run(argv, cwd=cwd, check=check, text=True, stdout=subprocess.PIPE,
                          timeout=900)


def first_failure(*areas):
    run("scripts/build", "debug", "-DUNIT_TESTS=ON", "-DCMAKE_BUILD_TYPE=Debug",
        "-DCMAKE_C_FLAGS=-w")
    unit = run("unshare", "--map-root-user", "--net", "ctest", "--test-dir", "build/debug",
               "--output-on-failure", check=False)
    if unit.returncode:
        return "unit/" + re.search(r" - (test_\w+) \(", unit.stdout)[1]
    system = run("tests/system/run", "build/debug", "-x", *(f"test_{area}.py" for area in areas),
                 check=False)
    return system.returncode and re.search(r"^FAILED (\S+)", system.stdout, re.M)[1]


def main():
    rows = [row for row in runpy.run_path(HERE / "checks.py")["CHECKS"]
            if not sys.argv[1:] or any(words in row[0] for words in sys.argv[1:])]
    for name in run("git", "ls-files", cwd=ROOT).stdout.splitlines():
        if not (COPY / name).exists() or (COPY / name).read_bytes() != (ROOT / name).read_bytes():
            (COPY / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, COPY / name)
    if not (COPY / "build/servers").exists():
        (COPY / "build").mkdir(exist_ok=True)
        (COPY / "build/servers").symlink_to(ROOT / "build/servers")
    if failure := first_failure(*{row[4] for row in rows}):
        return f"{failure} fails with nothing removed. Mend that first"
    unnoticed = 0
    for what, file, check, replacement, area in rows:
        path = COPY / "proxy" / file
        source = path.read_text()
        path.write_text(source.replace(check, replacement))
        failure = first_failure(area)
        path.write_text(source)
        unnoticed += not failure
        print(f"{what}: {failure or 'UNNOTICED'}", flush=True)
    print(f"{len(rows) - unnoticed} of {len(rows)} were noticed")
    return unnoticed > 0


sys.exit(main())
