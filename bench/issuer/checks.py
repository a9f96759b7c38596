"""What coverage and checks cost a job, and what `publish: atEnd` costs the standard job."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from .measure import ENV, STANDARD_JOB, Bench, Figures, Spec, median, timed

CHECKS: Spec = {"minItems": 1, "maxDrop": "20%", "coverage": {"price": "95%", "name": "95%", "url": "100%"}}
JOB_ENV = {
    **ENV,
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{ENV['PATH']}",
    "PYTHONPATH": str(Path(__file__).parent / "subjects"),
    "SCRAPY_SETTINGS_MODULE": "corpus_spider",
}


def run(bench: Bench) -> None:
    jobs(bench)
    at_end(bench)


def write_workflow(folder: Path, task: Spec) -> None:
    workflow = {"apiVersion": "sluice.dev/v1alpha1", "kind": "Workflow", "metadata": {"name": "bench"}}
    (folder / "manifest.yaml").write_text(json.dumps({**workflow, "spec": {"tasks": [{"name": "bench", **task}]}}))


def copy(name: str) -> Spec:
    return {"command": f"sh -c 'cat {name} >> \"$SLUICE_ITEMS_FILE\"'"}


def one_job(bench: Bench, folder: Path, task: Spec, lines: int, measured: int) -> Figures:
    """One run in a storage of its own, which must store every line, and count the coverage of so many."""
    write_workflow(folder, task)
    with tempfile.TemporaryDirectory(dir=bench.data) as storage:
        figures = timed(bench.command(storage), folder, JOB_ENV)
        [record] = json.loads(subprocess.check_output([bench.sluice, "jobs", "--storage", storage, "-o", "json"]))
    found = (record["items"], record.get("coverage", {}).get("price", 0), "checks" in record)
    if found != (lines, measured, "checks" in task):
        sys.exit(f"{task} has the record {record}")
    return figures


def jobs(bench: Bench) -> None:
    """Coverage has no switch. Lines that start with `#` are stored like any others, and are given up at that byte."""
    corpus = bench.corpus("standard")
    files, crawled = sorted(corpus.folder.iterdir()), 0
    with tempfile.TemporaryDirectory(dir=bench.data) as name:
        folder = Path(name)
        for number, path in enumerate(files):
            text = gzip.decompress(path.read_bytes())
            # Scrapy is slow enough to show its cost on a quarter of the corpus.
            few = text if number * 4 < len(files) else b""
            crawled += few.count(b"\n")
            spoilt = b"#" + text[1:].replace(b"\n{", b"\n#")
            for target, lines in [("all.jl", text), ("few.jl", few), ("none.jl", spoilt)]:
                with (folder / target).open("ab") as file:
                    file.write(lines)
        spider = {"spider": {"name": "corpus", "args": {"path": "few.jl"}}, "checks": CHECKS}
        cases = {
            "copy, neither": (copy("none.jl"), corpus.items, 0),
            "copy, coverage": (copy("all.jl"), corpus.items, corpus.items),
            "copy, both": ({**copy("all.jl"), "checks": CHECKS}, corpus.items, corpus.items),
            "spider, both": (spider, crawled, crawled),
        }
        rounds = [{title: one_job(bench, folder, *case) for title, case in cases.items()} for _ in range(bench.rounds)]
    found = {title: median([figures[title] for figures in rounds]) for title in cases}
    for title, figures in found.items():
        print(f"{title:16} {cases[title][1]:8,} items {figures}")
    cost = (found["copy, both"].cpu - found["copy, neither"].cpu) / corpus.items
    print(f"coverage and checks take {cost * 1e6:.2f} µs of CPU an item, which is")
    print(f"  {cost / (found['spider, both'].cpu / crawled - cost):.1%} more for a spider that downloads nothing")
    print(f"  {cost / (found['copy, neither'].cpu / corpus.items):.1%} more for a command that only copies", flush=True)


def at_end(bench: Bench) -> None:
    corpus = bench.corpus("standard")

    def task(**output: str) -> Spec:
        return {"issuer": {**STANDARD_JOB, "output": {**STANDARD_JOB["output"], **output}}}

    def once(task: Spec) -> Figures:
        with bench.workplace(STANDARD_JOB, corpus) as folder:
            write_workflow(folder, task)
            figures = timed(bench.command(), folder)
            corpus.check(folder / "out", str(task))
            return figures

    cases = {
        "asReady": task(),
        "atEnd": task(publish="atEnd"),
        "atEnd, checks and a manifest": {**task(manifest="_manifest.json"), "checks": CHECKS},
    }
    rounds = [{title: once(case) for title, case in cases.items()} for _ in range(bench.rounds)]
    found = {title: median([figures[title] for figures in rounds]) for title in cases}
    print("the standard job as an issuer task")
    for title, figures in found.items():
        print(f"{title:30} {figures} {found['asReady'].wall / figures.wall:5.0%} of the speed")
