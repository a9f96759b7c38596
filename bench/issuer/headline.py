"""Sluice and its peers on the standard job, in turns."""

import subprocess
import sys

from . import peers
from .measure import STANDARD_JOB, Bench, Figures, median, timed
from .pipelets import PASS_THROUGH


def run(bench: Bench) -> None:
    corpus = bench.corpus("standard")
    rounds: dict[str, list[Figures]] = {}
    for number in range(bench.rounds):
        for name in ["shub-workflow"] * (number == 0) + ["polars", "duckdb"]:
            rounds.setdefault(name, []).append(bench.once(corpus, command=peers.command(name)))
        rounds.setdefault("sluice", []).append(bench.once(corpus))
        host = {"python": PASS_THROUGH, "workers": 2}
        with_pipelet = bench.once(corpus, {**STANDARD_JOB, "steps": [{"pipelet": host}]})
        rounds.setdefault("sluice, pipelet", []).append(with_pipelet)
    found = {name: median(figures) for name, figures in rounds.items()}
    for name, figures in found.items():
        print(f"{name:16} {figures}")

    ours, duckdb, shub = found["sluice"], found["duckdb"], found["shub-workflow"]
    print(f"faster than shub-workflow: {shub.wall / ours.wall:.1f}x; than DuckDB: {duckdb.wall / ours.wall:.1f}x")
    print(f"of DuckDB's CPU: 1/{duckdb.cpu / ours.cpu:.1f}; of its memory: 1/{duckdb.peak_mib / ours.peak_mib:.1f}")
    print(f"output size against DuckDB's: {ours.out_mb / duckdb.out_mb:.2f}x")
    print(f"with a pass-through pipelet, faster than shub-workflow: {shub.wall / found['sluice, pipelet'].wall:.1f}x")
    check_readers(bench)


def check_readers(bench: Bench) -> None:
    """A batch is several gzip members, and some readers stop after the first."""
    corpus = bench.corpus("standard")
    with bench.workplace(STANDARD_JOB, corpus) as folder:
        timed(bench.command(), folder)
        rows = subprocess.check_output(peers.command("count-rows"), cwd=folder).split()
        rows.append(subprocess.check_output("zcat out/*.jl.gz | wc -l", shell=True, cwd=folder))
    if {int(count) for count in rows} != {corpus.distinct}:
        sys.exit(f"DuckDB, Polars and zcat read {rows} of {corpus.distinct} rows")
    print("DuckDB, Polars and zcat read every row of Sluice's output")
