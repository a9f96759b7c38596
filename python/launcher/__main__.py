"""Runs one crawl for the runner: `python launcher JOB_FILE PROGRESS_FILE`."""

import platform
import sys

if __name__ == "__main__":
    # An older Python cannot parse the other modules.
    if tuple(map(int, platform.python_version_tuple()[:2])) < (3, 7):
        sys.exit("Python " + platform.python_version() + " is not supported; use 3.7 or later")

    from sluice_launcher import crawl, job

    crawl.run(job.load(sys.argv[1], sys.argv[2]))
