"""Opens and filters the page of 10,000 pairs in Chromium, spread over tasks in four ways.

Fails if one takes 2 s to open, or if a pair costs half as much again as in a page of 1,000. Opening is from the
start of navigation to the first frame after the load event, and each figure is the median of five.

PYTHONPATH=tests python tests/benchmarks/page_scale.py
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from skill_replay.replay.preview import as_page
from support import pages

SHAPES = [(1000, 1), (10_000, 1), (5000, 2), (200, 50), (1, 10_000)]  # Tasks, and pairs for each.
PAINTED = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
OPENED = f"async () => {{ {PAINTED}; return performance.now() / 1000; }}"
FILTERED = f"""async () => {{
    const start = performance.now(), input = document.querySelector("input");
    input.value = "000777";
    input.dispatchEvent(new Event("input"));
    {PAINTED};
    return (performance.now() - start) / 1000;
}}"""


def visit(browser, file):
    with browser.new_page() as tab:
        tools = tab.context.new_cdp_session(tab)
        tools.send("Performance.enable")
        tab.goto(file.as_uri())
        opening = tab.evaluate(OPENED)
        metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
        seconds = opening, metrics["ProcessTime"], tab.evaluate(FILTERED)
        assert tab.locator("output").inner_text().startswith("1 of ")
    return seconds


def main():
    opened = []
    with tempfile.TemporaryDirectory() as name, pages.chromium() as browser:
        folder, file = Path(name), Path(name, "page.html")
        command = [sys.executable, "-m", "skill_replay", *pages.write_pairs(folder)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        report = json.loads((folder / "run/report.json").read_bytes())
        for tasks, samples in SHAPES:
            large = pages.enlarged(report, tasks, samples)
            start = time.monotonic()
            size = file.write_bytes(as_page(large).encode())
            written = time.monotonic() - start
            opening, cpu, filtering = map(median, zip(*(visit(browser, file) for _ in range(5)), strict=True))
            opened.append(opening)
            print(
                f"{tasks:,} tasks of {samples:,}: {size / 1e6:.1f} MB, written in {written:.1f} s, opens in "
                f"{opening:.2f} s ({opening / opened[0]:.1f} times the first; {cpu:.2f} s of the tab's CPU), "
                f"filters in {filtering:.2f} s",
                flush=True,
            )
    return max(opened) >= 2 or max(opened) > 15 * opened[0]


if __name__ == "__main__":
    sys.exit(main())
