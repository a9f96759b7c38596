"""Tiny files, beside the time that this machine takes for their bytes and their deletion alone."""

import os
import subprocess
from collections.abc import Callable

from .measure import STANDARD_JOB, Bench, Figures, median, timed

DELETERS = 32


def beside_deletion(bench: Bench) -> Figures:
    """The tiny files' bytes in 20 files, while `rm` deletes 20,000 that nothing opens or commits."""
    members = bench.corpus("tiny-members")
    with bench.workplace(STANDARD_JOB, members) as folder:
        subprocess.run(["cp", "-R", bench.corpus("tiny-files").folder, folder / "tiny"], check=True)
        names = sorted(f"tiny/{path.name}\n" for path in (folder / "tiny").iterdir())
        # As in the issuer, the deleters work on neighbouring files.
        (folder / "names").write_text("".join(name for first in range(DELETERS) for name in names[first::DELETERS]))
        os.sync()
        both = f'xargs -a names -P {DELETERS} -n {len(names) // DELETERS} rm -f & "$@" && wait $!'
        figures = timed(["sh", "-c", both, "sh", *bench.command()], folder)
        members.check(folder / "out", "the run beside rm")
        (folder / "tiny").rmdir()
        return figures


def run(bench: Bench) -> None:
    jobs: dict[str, Callable[[], Figures]] = {
        "standard": lambda: bench.once(bench.corpus("standard")),
        "their bytes in 20 files": lambda: bench.once(bench.corpus("tiny-members")),
        "the same beside rm": lambda: beside_deletion(bench),
        "20,000 tiny files": lambda: bench.once(bench.corpus("tiny-files")),
    }
    rounds = [[job() for job in jobs.values()] for _ in range(bench.rounds)]
    medians = [median(runs) for runs in zip(*rounds, strict=True)]
    for label, figures in zip(jobs, medians, strict=True):
        rate = medians[0].wall / figures.wall
        print(f"{label:24} {figures.wall:7.2f} s wall, {rate:.2f} of the standard job's rate", flush=True)
