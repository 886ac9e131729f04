"""`report` on 1,640 programs and on ten times as many, by more tasks and by more samples.

Fails if the time for each program grows by over a fifth, or if the controller and its workers hold 300 MB.
Memory is their summed proportional set size, sampled five times a second, with that of the sandboxes.

PYTHONPATH=tests python tests/benchmarks/pairs_scale.py
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from support import humaneval, runs
from support.programs import descendants

SIZES = [(164, 5), (1640, 5), (164, 50)]  # Tasks, and samples for each task and arm.


def megabytes(controller):
    total = 0
    for pid in [controller, *descendants(controller)]:
        with suppress(OSError, TypeError):
            total += int(re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)[1])
    return total * 1024 / 1e6


def measure(tasks, samples):
    problems = [runs.problem(number) for number in range(1, tasks + 1)]
    arms = [
        runs.samples(
            {
                n: [runs.WRONG if n * i % wrong else runs.RIGHT for i in range(samples)]
                for n in range(1, tasks + 1)
            }
        )
        for wrong in (2, 3)
    ]
    with tempfile.TemporaryDirectory() as name:
        command, _ = humaneval.prepare(Path(name), problems, *arms)
        start, peak = time.monotonic(), 0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as report:
            while not (ended := os.wait4(report.pid, os.WNOHANG))[0]:
                peak = max(peak, megabytes(report.pid))
                time.sleep(0.2)
        assert ended[1] == 0
        return time.monotonic() - start, max(peak, ended[2].ru_maxrss * 1024 / 1e6)


def main():
    each, peaks = [], []
    for tasks, samples in SIZES:
        seconds, peak = measure(tasks, samples)
        each.append(seconds / (2 * tasks * samples))
        peaks.append(peak)
        print(
            f"{tasks:,} tasks, {2 * tasks * samples:,} programs: {seconds:.0f} s, "
            f"{each[-1] / each[0]:.2f} of the first run's time for each, {peak:.0f} MB",
            flush=True,
        )
    return max(each) > 1.2 * each[0] or max(peaks) >= 300


if __name__ == "__main__":
    sys.exit(main())
