"""Runs the issuer's benchmarks."""

import argparse
import multiprocessing
import sys
from pathlib import Path

from . import buckets, changes, checks, deliveries, headline, history, launcher, pipelets, recrawl, shapes, tiny_files
from .measure import Bench

SUITES = {
    "headline": headline.run,
    "slower-peers": headline.run_slower,
    "deliveries": deliveries.run,
    "shapes": shapes.run,
    "tiny-files": tiny_files.run,
    "buckets": buckets.run,
    "pipelets": pipelets.run,
    "history": history.run,
    "checks": checks.run,
    "recrawl": recrawl.run,
    "launcher": launcher.run,
    "changes": changes.run,
    "catalogue": changes.run_catalogue,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sluice", type=Path, help="a release build")
parser.add_argument("suites", nargs="*", help=f"of {', '.join(SUITES)}; default: all")
parser.add_argument("--data", type=Path, required=True, help="keeps the corpora, about 5 GB")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--ids", type=int, default=100_000_000, help="in the history; each takes 50 bytes of disk")
args = parser.parse_args()
for name in args.suites or SUITES:
    print(f"\n## {name}", flush=True)
    bench = Bench(args.sluice.resolve(), args.data.resolve(), args.rounds, args.ids)
    # A command's peak memory counts that of the process which starts it, so no suite may inherit another's.
    suite = multiprocessing.get_context("fork").Process(target=SUITES[name], args=(bench,))
    suite.start()
    suite.join()
    if suite.exitcode:
        sys.exit(f"the suite {name} failed")
