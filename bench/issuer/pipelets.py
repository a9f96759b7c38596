"""Pipelets that block and pipelets that compute."""

import json
import statistics
import sys
from pathlib import Path

from .measure import STANDARD_JOB, Bench, Spec, timed, urls_in

SUBJECTS = Path(__file__).parent / "subjects"
PASS_THROUGH = str(SUBJECTS / "pass_through.py")


def items_a_second(bench: Bench, items: int, pipelet: Spec) -> float:
    """From the start of the process to its end."""
    with bench.workplace({**STANDARD_JOB, "steps": [{"pipelet": pipelet}]}, None) as folder:
        (folder / "in").mkdir()
        (folder / "in/items.jl").write_text("".join(json.dumps({"url": f"u{n}"}) + "\n" for n in range(items)))
        wall = timed(bench.command(), folder).wall
        if len(list(urls_in(folder / "out"))) != items:
            sys.exit(f"{pipelet} lost or doubled items")
    return items / wall


def run(bench: Bench) -> None:
    rate = items_a_second(bench, 7500, {"python": str(SUBJECTS / "sleep.py"), "threads": 50})
    print(f"sleeping 100 ms, threads: 50: {rate:.0f} items a second, {rate / 500:.0%} of the ideal")
    spinning = [{"python": str(SUBJECTS / "spin.py"), "workers": workers} for workers in (1, 2)]
    rounds = [[items_a_second(bench, 6000, pipelet) for pipelet in spinning] for _ in range(bench.rounds)]
    one, two = map(statistics.median, zip(*rounds))
    print(f"CPU-bound: {one:.0f} items a second with one worker, {two:.0f} with two, {two / one:.2f}x")
