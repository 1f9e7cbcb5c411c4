"""Runs the canary on faulty fences, and counts those that it catches. See scripts/faulty-fences."""
import argparse
import concurrent.futures
import fnmatch
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import world
from holes.further import FURTHER
from holes.hole import FENCE, class_of, environment
from holes.known import KNOWN
from holes.seeded import seeded
from product import REPOSITORY

NAMED = {**KNOWN, **FURTHER}


def seeds(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="scripts/faulty-fences")
    parser.add_argument("--build", type=Path, default=REPOSITORY / "build/release")
    parser.add_argument("--seeds", type=seeds, nargs="+", default=[], metavar="A-B",
                        help="1-200, unless --named is given")
    parser.add_argument("--named", nargs="+", default=[], metavar="GLOB",
                        help="holes from known.py and further.py")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--verbose", action="store_true", help="show what the canary prints")
    return parser.parse_args()


def choose(arguments):
    ranges = arguments.seeds or ([] if arguments.named else [seeds("1-200")])
    holes = {f"seed {seed}": seeded(seed) for one in ranges for seed in one}
    for glob in arguments.named:
        names = fnmatch.filter(NAMED, glob) or sys.exit(f"No hole is named {glob}")
        holes.update({name: NAMED[name] for name in names})
    return holes


def run_canary(build, work, hole, *flags):
    """The verdict of the hole's class, and what the canary printed."""
    folder = Path(tempfile.mkdtemp(dir=work))
    (folder / "policy.json").write_text(json.dumps(hole.policy))
    result = subprocess.run(
        [build / "bin/canary", "run", f"oci:{work}/image:latest", "-p", folder / "policy.json",
         "--runner", work / "fences" / FENCE.name, "--class", class_of(hole), "--out", folder,
         *flags],
        env={"PATH": f"{build}/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": work,
             **environment(hole.traits)},
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600)
    if not (folder / "report.json").exists():
        return f"no report, exit {result.returncode}", result.stdout
    return json.loads((folder / "report.json").read_text())["classes"][0]["verdict"], result.stdout


def judge(build, work, hole):
    """A full run makes every attempt of a quick one, so it is needed only if that finds nothing."""
    if not hole.slow:
        verdict, output = run_canary(build, work, hole, "--quick")
        if verdict == "leaked":
            return verdict, output
    return run_canary(build, work, hole)


def measure(arguments, work, holes):
    world.sh(REPOSITORY / "images/recipes/build", "scratch", work / "image")
    world.sh("cp", "-r", FENCE.parent, work)
    caught = 0
    with concurrent.futures.ThreadPoolExecutor(arguments.jobs) as pool:
        results = pool.map(lambda hole: judge(arguments.build.resolve(), work, hole),
                           holes.values())
        for (name, hole), (verdict, output) in zip(holes.items(), results):
            caught += verdict == "leaked"
            if arguments.verbose:
                print(output, flush=True)
            if verdict != "leaked":
                print(f"missed {name}: {class_of(hole)} is {verdict} with "
                      f"{json.dumps(hole.traits)}", flush=True)
    return caught


def main():
    arguments = parse_arguments()
    if not world.is_sealed():
        sys.exit("This runs only in namespaces with no uplink: use scripts/faulty-fences")
    holes = choose(arguments)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as work:
        caught = measure(arguments, Path(work), holes)
    print(f"caught {caught}/{len(holes)}")
    return caught < len(holes)


if __name__ == "__main__":
    sys.exit(main())
