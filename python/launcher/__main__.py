"""Runs one crawl for the runner: `python launcher JOB_FILE PROGRESS_FILE`."""

import sys
from pathlib import Path

from sluice_launcher import crawl, job

if __name__ == "__main__":
    crawl.run(job.load(Path(sys.argv[1]), Path(sys.argv[2])))
