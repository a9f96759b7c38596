"""What the launcher and the runner cost a fast spider, against `scrapy crawl` with a JSON Lines feed."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from .measure import ENV, Bench, Figures, timed

SUBJECTS = Path(__file__).parent / "subjects"
# Pages, and items on each. BENCH_SCALE shrinks the pages for a quick try.
SHAPES = {"an item on each page": (6000, 1), "100 items on each page": (400, 100)}


def crawl(bench: Bench, pages: int, per_page: int, under_sluice: bool) -> Figures:
    """One crawl from the start of the process to its end, which must give each item exactly once."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {**ENV, "PATH": path, "PYTHONPATH": str(SUBJECTS), "SCRAPY_SETTINGS_MODULE": "fast_spider"}
    args = {"pages": pages, "per_page": per_page}
    with tempfile.TemporaryDirectory(dir=bench.data) as name:
        folder = Path(name)
        if under_sluice:
            spec = {"tasks": [{"name": "crawl", "spider": {"name": "fast", "args": args}}]}
            workflow = {"apiVersion": "sluice.dev/v1alpha1", "kind": "Workflow", "metadata": {"name": "bench"}}
            (folder / "manifest.yaml").write_text(json.dumps({**workflow, "spec": spec}))
            figures = timed(bench.command(), folder, env)
            items = [str(bench.sluice), "items", "swf/bench", "crawl", "--storage", "."]
            lines = subprocess.run(items, cwd=folder, env=env, check=True, capture_output=True).stdout.splitlines()
        else:
            words = [f"-a{key}={value}" for key, value in args.items()]
            scrapy = str(Path(sys.executable).with_name("scrapy"))
            figures = timed([scrapy, "crawl", "fast", *words, "-o", "items.jl"], folder, env)
            lines = (folder / "items.jl").read_bytes().splitlines()
    if sorted(json.loads(line)["sku"] for line in lines) != list(range(pages * per_page)):
        sys.exit(f"{'Sluice' if under_sluice else 'Scrapy'} lost or doubled items")
    return figures


def run(bench: Bench) -> None:
    bench.data.mkdir(parents=True, exist_ok=True)
    # So that neither side pays for compiling the spider, or for a cold disk.
    crawl(bench, 1, 1, under_sluice=False)
    for shape, (full_pages, per_page) in SHAPES.items():
        pages = max(1, round(full_pages * float(os.environ.get("BENCH_SCALE", 1))))
        rounds = [[crawl(bench, pages, per_page, ours) for ours in (False, True)] for _ in range(bench.rounds)]
        print(f"{pages} pages, {shape}")
        for name, side in zip(("Scrapy with a feed", "Sluice"), zip(*rounds)):
            rate = pages * per_page / statistics.median(one.wall for one in side)
            print(f"  {name:<20}{rate:8.0f} items a second {statistics.median(one.cpu for one in side):7.2f} s CPU")
        speed = statistics.median(plain.wall / ours.wall for plain, ours in rounds)
        thrift = statistics.median(plain.cpu / ours.cpu for plain, ours in rounds)
        print(f"  Sluice has {speed:.1%} of Scrapy's items a second, and {thrift:.1%} of its items a CPU second")
