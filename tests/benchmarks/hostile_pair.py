"""The worst programs that we know of, under the real limits: the controller's memory, and the time for a pair.

Usage: python tests/benchmarks/hostile_pair.py [--time]. Timing the slowest pair takes about eight minutes.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.programs import double_task, function, read_json, write_bundle

MAX_MEGABYTES, MAX_SECONDS = 200, 600

# A grader that keeps every answer is the worst case for the controller.
HOARDER = 'REQUEST = "Any."\nENTRY_POINT = "double"\ndef check_one(f):\n    assert [f(1) for _ in range(99)][0] == 2\n'
FORGE = "sys.calls = getattr(sys, 'calls', 0) + 1\nbody = {}\n"
GREEDY = {
    "empty sets": "return [set()] * 199_000",
    "wide strings": "return '🙂' + 'x' * 1_000_000",
    "both": FORGE.format("[set()] * 199_000") + "return body if sys.calls < 3 else '🙂' + 'x' * 1_000_000",
    "endless bytes": "while True: os.write(3, b'=' + (1).to_bytes(4) + (1 << 20).to_bytes(4) + bytes(1 << 20))",
}
# Its threads keep each other queueing, which earns it time, and then it sleeps.
SLOWEST = """
    import hashlib, threading
    def spin():
        while time.process_time() < 2.8:
            hashlib.sha256(bytes(1 << 20))
    for _ in range(15):
        threading.Thread(target=spin).start()
    time.sleep(600)
"""
MEASURED = """
import resource, runpy, sys
try:
    runpy.run_module("skill_replay", run_name="__main__")
finally:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024, file=sys.stderr)
"""


def replay(source, grader=None):
    """Seconds, the controller's peak megabytes, and the kinds of failure."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        task = double_task(folder / "tasks", grader=grader or HOARDER)
        bundle = write_bundle(folder, source, source, task=task if grader else None)
        command = [sys.executable, "-c", MEASURED, "run", "--bundle", bundle, "--tasks", folder / "tasks"]
        start = time.perf_counter()
        result = subprocess.run([*command, "--output", folder], capture_output=True, check=True)
        arms = read_json(folder / "replay.json")["artifacts"]
        kinds = {kind for arm in arms for kind in arm["result"]["failures"].values()}
        return time.perf_counter() - start, int(result.stderr), sorted(kinds)


def main():
    runs = {name: replay(function(body, "double"), HOARDER) for name, body in GREEDY.items()}
    if "--time" in sys.argv:
        runs["slowest"] = replay(function(SLOWEST, "evaluate"))
    for name, (seconds, megabytes, kinds) in runs.items():
        print(f"{name:14} {seconds:6.1f} s {megabytes:4} MB  {', '.join(kinds)}")
    return any(seconds > MAX_SECONDS or megabytes > MAX_MEGABYTES for seconds, megabytes, _ in runs.values())


if __name__ == "__main__":
    sys.exit(main())
