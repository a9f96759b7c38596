"""Dedupe against a large history, beside an empty history and shub-workflow's restart."""

import hashlib
import json
import math
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy

from . import peers
from .measure import ENV, STANDARD_JOB, Bench, Corpus, urls_in

RUN_IDS = 2_000_000
STATE = "_sluice/default/issuers/bench/all"
LIVE_JOB = {**STANDARD_JOB, "input": {"files": {"folder": "live"}, "idleBackoff": {"min": "20ms", "max": "20ms"}}}


@dataclass
class Result:
    restart: float
    resident_mb: float
    peak_mb: float
    rate: float


def write_run(path: Path, fingerprints: bytes) -> None:
    """A snapshot, as docs/storage-formats.md describes it."""
    halves = numpy.frombuffer(fingerprints, ">u8").reshape(-1, 2)
    halves[numpy.lexsort((halves[:, 1], halves[:, 0]))].tofile(path.with_suffix(".tmp"))
    path.with_suffix(".tmp").rename(path)


def snapshots(bench: Bench, corpus: Corpus, runs: int) -> tuple[list[Path], Path]:
    """Random fingerprints, and those of so many of the corpus's ids that nine items in ten are repeats."""
    folder = bench.data / "history"
    folder.mkdir(exist_ok=True)
    random, known = [folder / f"{number}.ids" for number in range(runs)], folder / "known.ids"
    for number, path in enumerate(random):
        if not path.exists():
            write_run(path, numpy.random.default_rng(number).bytes(RUN_IDS * 16))
    if not known.exists():
        fingerprints = sorted({hashlib.md5(url).digest() for url in urls_in(corpus.folder)})
        chosen = numpy.random.default_rng(0).permutation(len(fingerprints))[corpus.items // 10 :]
        write_run(known, b"".join(fingerprints[index] for index in chosen))
    return random, known


def store_history(bench: Bench, folder: Path, runs: list[Path]) -> None:
    """The snapshots are of today and the 24 days before it, in turns."""
    subprocess.run(bench.command(), cwd=folder, env=ENV, check=True, capture_output=True)
    head = json.loads((folder / STATE / "head.json").read_text())
    (folder / STATE / "files").mkdir(exist_ok=True)
    for number, run in enumerate(runs):
        name, day = f"00000000-{number:08}.ids", int(time.time() // 86_400) - number % 25
        os.link(run, folder / STATE / "files" / name)
        head["state"]["ids"].append({"file": name, "day": day, "count": run.stat().st_size // 16})
    (folder / STATE / "head.json").write_text(json.dumps(head))


def seconds_to_consume(folder: Path, process: "subprocess.Popen[bytes]") -> float:
    start = time.monotonic()
    while any(folder.rglob("*.jl*")):
        if process.poll() is not None:
            sys.exit("the run ended early")
        time.sleep(0.02)
    return time.monotonic() - start


def memory_mb(pid: int, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


@contextmanager
def watching(
    bench: Bench, folder: Path, runs: list[Path], wrapper: Sequence[str]
) -> Iterator["subprocess.Popen[bytes]"]:
    """Starts an issuer on a history, with one item waiting in `live`. `wrapper` is a command that becomes Sluice."""
    (folder / "live").mkdir()
    store_history(bench, folder, runs)
    (folder / "live/first.jl").write_text('{"url": "first"}\n')
    command, quiet = [*wrapper, *bench.command(), "--watch"], subprocess.DEVNULL
    # The temporary folder may be in memory.
    env = {**ENV, "SLUICE_SCRATCH_DIR": str(folder)}
    with subprocess.Popen(command, cwd=folder, env=env, stdout=quiet, stderr=quiet) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def measure(bench: Bench, corpus: Corpus, runs: list[Path], new: int, wrapper: Sequence[str] = ()) -> Result:
    """The restart lasts until a first item is committed. Then the corpus is moved in, and `new` ids must be issued."""
    with bench.workplace(LIVE_JOB, corpus) as folder:
        with watching(bench, folder, runs, wrapper) as process:
            restart = seconds_to_consume(folder / "live", process)
            resident = memory_mb(process.pid, "VmRSS")
            (folder / "in").rename(folder / "live/corpus")
            rate = corpus.items / seconds_to_consume(folder / "live", process)
            peak = memory_mb(process.pid, "VmHWM")
        counts = json.loads((folder / STATE / "head.json").read_text())["state"]["counts"]
    if (counts["read"], counts["issued"]) != (corpus.items + 1, new + 1):
        sys.exit(f"{new} ids were new, and the run ended with {counts}")
    return Result(restart, resident, peak, rate)


def compare(bench: Bench, corpus: Corpus, base: list[Path], more: list[Path], new: int) -> tuple[Result, Result]:
    small, large = (measure(bench, corpus, runs, new) for runs in (base, [*more, *base]))
    for label, result in [("without the history", small), ("with it", large)]:
        print(
            f"{1 - new / corpus.items:.0%} repeats, {label:20}{result.rate:7.0f} items/s"
            f" ({result.rate / small.rate:.0%}), restart {result.restart:6.2f} s,"
            f" {result.resident_mb:4.0f} MB after it, {result.peak_mb:4.0f} MB at the peak",
            flush=True,
        )
    return small, large


def cross_midnight(bench: Bench, runs: list[Path], seconds_left: float) -> None:
    """Sets the issuer's clock forward, and feeds it one item after another while its oldest day leaves the window."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        print("no figure for a day that leaves the window: install libfaketime")
        return
    waits: tuple[list[float], list[float]] = ([], [])
    with bench.workplace({**LIVE_JOB, "dedupe": {"loadDeliveredIdsDays": 24}}, None) as folder:
        midnight = time.time() + seconds_left
        clock = [f"LD_PRELOAD={library}", f"FAKETIME=+{-midnight % 86_400:.0f}", "FAKETIME_DONT_FAKE_MONOTONIC=1"]
        with watching(bench, folder, runs, ["env", *clock]) as process:
            seconds_to_consume(folder / "live", process)
            # Otherwise the kernel writes the scratch files out at some moment, and a commit's fsync waits for that.
            os.sync()
            while time.time() < midnight + 3:
                (folder / "next").write_text(json.dumps({"url": time.time()}))
                (folder / "next").rename(folder / f"live/{time.time()}.jl")
                wait = seconds_to_consume(folder / "live", process)
                waits[time.time() > midnight - 1].append(wait)
        days = {snapshot["day"] for snapshot in json.loads((folder / STATE / "head.json").read_text())["state"]["ids"]}
    if not waits[0] or min(days) != time.time() // 86_400 - 23:
        sys.exit("no day left the window after the restart")
    print(f"longest wait of an item: {max(waits[0]):.2f} s, and {max(waits[1]):.2f} s while a day leaves the window")


def run(bench: Bench) -> None:
    corpus = bench.corpus("ten-times")
    random, known = snapshots(bench, corpus, math.ceil(bench.ids / RUN_IDS))
    ids = len(random) * RUN_IDS
    print(f"a history of {ids:,} ids", flush=True)
    empty, full = compare(bench, corpus, [], random, corpus.distinct)
    compare(bench, corpus, [known], random, corpus.items // 10)
    print(f"memory for each id: {(full.resident_mb - empty.resident_mb) * 1e6 / ids:.2f} bytes", flush=True)
    if len(random) >= 25:
        cross_midnight(bench, random, 2 * full.restart + 10)
    with bench.workplace(STANDARD_JOB, bench.corpus("standard")) as folder:
        seconds, loaded = map(float, subprocess.check_output(peers.command("shub-restart"), cwd=folder).split())
    theirs, ours = seconds / loaded * 1e6, full.restart / ids * 1e6
    print(f"restart: {ours:.3f} µs an id; shub-workflow {theirs:.0f} µs on {loaded:,.0f} ids; {theirs / ours:.0f}x")
