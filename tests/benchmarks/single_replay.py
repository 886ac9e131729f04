"""A whole `run --bundle` of the sample, counted in bare launches of Python under bubblewrap.

Usage: python tests/benchmarks/single_replay.py. Exits 1 if the median is 100 launches or more.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUNDLE = Path(__file__).parents[1] / "released/engineering-cloud-replay-v1/bundle.json"
BARE = """bwrap --unshare-all --die-with-parent --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64
    /usr/bin/python3 -I -S -c pass""".split()  # noqa: SIM905
ROUNDS, LAUNCHES = 7, 100


def seconds(command, times=1):
    # As installed, the controller's bytecode is cached.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    for _ in range(times):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment)
    return time.perf_counter() - start


def replay():
    with tempfile.TemporaryDirectory() as output:
        return seconds(
            [Path(sys.executable).with_name("skill-replay"), "run", "--bundle", BUNDLE, "--output", output]
        )


def main():
    replay()
    rounds = [(replay(), seconds(BARE, LAUNCHES) / LAUNCHES) for _ in range(ROUNDS)]
    for whole, launch in rounds:
        print(
            f"replay {whole * 1000:4.0f} ms, launch {launch * 1000:4.1f} ms: {whole / launch:3.0f} launches"
        )
    median = statistics.median(whole / launch for whole, launch in rounds)
    print(f"median: {median:.0f} launches (the target is under {LAUNCHES})")
    return median >= LAUNCHES


if __name__ == "__main__":
    sys.exit(main())
