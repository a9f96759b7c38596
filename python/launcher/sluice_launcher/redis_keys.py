"""The names of a shared crawl's keys in Redis."""

from __future__ import annotations

import hashlib
import json
import re

from .job import Job

# Long enough for a failed run to be retried after a weekend.
KEEP_SECONDS = 7 * 86_400
# For a queue that was crawled to its end, so that only a late replica can still want it.
KEEP_FINISHED_SECONDS = 3600


class Keys:
    """Keys that the replicas of this crawl share, and no other run, pass, task or map of arguments."""

    def __init__(self, job: Job, is_cluster: bool) -> None:
        later_pass = [job.task_pass] if job.task_pass else []
        identity = json.dumps([job.namespace, job.flow_id, job.task, job.spider, job.args, *later_pass], sort_keys=True)
        # scrapy-redis formats its keys with %, twice.
        flow_id = re.sub(r"[^\w.-]", "_", job.flow_id)
        self.prefix = f"sluice:{flow_id}:{job.task}"
        self.digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
        self.is_cluster = is_cluster

    def __call__(self, name: str) -> str:
        """In cluster mode all are in one hash slot, as a script needs."""
        return f"{self.prefix}:{{{self.digest}}}:{name}" if self.is_cluster else f"{self.prefix}:{self.digest}:{name}"

    def beside(self, other: str, name: str) -> str:
        """A key in the hash slot of one that is not the crawl's."""
        if not self.is_cluster:
            return self(name)
        tag = re.match(r"[^{]*\{([^}]+)\}", other)
        return f"{self.prefix}:{self.digest}:{name}:{{{tag.group(1) if tag else other}}}"
