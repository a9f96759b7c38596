"""Keeps in Redis what a part has taken until it is done, so that neither a kill nor a lost reply costs a page."""

from __future__ import annotations

import time
import uuid
from typing import Any

from scrapy_redis import queue as queues  # type: ignore[import-untyped]
from scrapy_redis.dupefilter import RFPDupeFilter  # type: ignore[import-untyped]
from scrapy_redis.scheduler import Scheduler  # type: ignore[import-untyped]

from .recorder import Recorder
from .redis_keys import KEEP_SECONDS

# How long a spider that closes waits for its last items to be stored. It fits in the grace of one that is stopped.
STORE_SECONDS = 15

# KEYS: the source, and the hash of what is taken. ARGV: the command that pops, the hash's life, and a field for each
# entry. Sent again, it gives the same entries.
TAKE = """
local taken = {}
for i = 3, #ARGV do
  local entry = redis.call('HGET', KEYS[2], ARGV[i])
  if not entry then
    entry = redis.call(ARGV[1], KEYS[1])
    if type(entry) == 'table' then entry = entry[1] end
    if not entry then break end
    redis.call('HSET', KEYS[2], ARGV[i], entry)
    redis.call('EXPIRE', KEYS[2], ARGV[2])
  end
  taken[i - 2] = entry
end
return taken
"""

# KEYS: the dupefilter, and the queue. ARGV: the fingerprint, and the command that pushes, without its key.
PUSH_UNLESS_SEEN = """
if redis.call('SISMEMBER', KEYS[1], ARGV[1]) == 1 then return 0 end
redis.call(ARGV[2], KEYS[2], unpack(ARGV, 3))
return redis.call('SADD', KEYS[1], ARGV[1])
"""

# The commands behind the methods of scrapy-redis's own queues.
POPS = {queues.PriorityQueue.pop: "ZPOPMIN", queues.FifoQueue.pop: "RPOP", queues.LifoQueue.pop: "LPOP"}
PUSHES = {queues.PriorityQueue.push: "ZADD", queues.FifoQueue.push: "LPUSH", queues.LifoQueue.push: "LPUSH"}


class Taken:
    """A hash of the entries that one part has taken from one key."""

    def __init__(self, server: Any, source: str, key: str) -> None:
        self.server, self.source, self.key = server, source, key
        # A script that was refused this write would already have popped its entry.
        self.release([self.hold(b"")])
        self.left_over: dict[Any, Any] = {field: entry for field, entry in server.hgetall(key).items() if entry}

    def take(self, pop: str, count: int) -> dict[Any, Any]:
        """Entries by their fields. What the part's last attempt left comes first."""
        if self.left_over:
            left, self.left_over = self.left_over, {}
            return left
        token = uuid.uuid4().hex
        fields = [f"{token}:{index}" for index in range(count)]
        return dict(zip(fields, self.server.eval(TAKE, 2, self.source, self.key, pop, KEEP_SECONDS, *fields)))

    def hold(self, entry: Any) -> str:
        field = uuid.uuid4().hex
        self.server.hset(self.key, field, entry)
        self.server.expire(self.key, KEEP_SECONDS)
        return field

    def release(self, fields: list[Any]) -> None:
        if fields:
            self.server.hdel(self.key, *fields)


class InFlight:
    """The requests that this part is working on. Its next attempt queues them again."""

    def __init__(self, server: Any, slot: Any, key: str, recorder: Recorder) -> None:
        self.slot, self.queue, self.recorder = slot, slot.scheduler.queue, recorder
        # Requests that are done, each with the count of items that must be stored before it is let go.
        self.done: dict[str, int] = {}
        self.taken = Taken(server, self.queue.key, key)
        self.requests: dict[str, Any] = {}
        left, self.taken.left_over = self.taken.left_over, {}
        for field, encoded in left.items():
            self.queue.push(self.queue._decode_request(encoded))
            self.taken.release([field])
        self.pop_command = POPS.get(type(self.queue).pop)
        self.own_pop, self.queue.pop = self.queue.pop, self.pop if self.pop_command else self.pop_then_hold

    def pop(self, timeout: float = 0) -> Any:
        assert self.pop_command
        for field, encoded in self.taken.take(self.pop_command, 1).items():
            self.requests[field] = self.queue._decode_request(encoded)
            return self.requests[field]
        return None

    def pop_then_hold(self, *args: Any, **kwargs: Any) -> Any:
        """For a queue class of the project's own, whose commands are unknown."""
        request = self.own_pop(*args, **kwargs)
        if request is not None:
            self.requests[self.taken.hold(self.queue._encode_request(request))] = request
        return request

    def release(self) -> None:
        """The engine holds a request until its items are written and its links are queued."""
        for field in [field for field, request in self.requests.items() if request not in self.slot.inprogress]:
            del self.requests[field]
            self.done[field] = self.recorder.counts["items"]
        stored = self.recorder.stored_items() if self.done else 0
        self.taken.release([field for field, items in self.done.items() if items <= stored])
        self.done = {field: items for field, items in self.done.items() if items > stored}

    def release_when_stored(self) -> None:
        deadline = time.monotonic() + STORE_SECONDS
        self.release()
        while self.done and time.monotonic() < deadline:
            time.sleep(0.05)
            self.release()


def push_with_fingerprint(server: Any, scheduler: Any) -> None:
    """Makes one step of marking a request as seen and queueing it, where both are scrapy-redis's own."""
    queue, seen = scheduler.queue, getattr(scheduler, "df", None)
    command = PUSHES.get(type(queue).push)
    is_stock = type(scheduler).enqueue_request is Scheduler.enqueue_request
    if not (command and is_stock and getattr(type(seen), "request_seen", None) is RFPDupeFilter.request_seen):
        return
    dupefilter: Any = seen
    enqueue = scheduler.enqueue_request

    def enqueue_request(request: Any) -> Any:
        if request.dont_filter:
            return enqueue(request)
        score = [-request.priority] if command == "ZADD" else []
        words = [dupefilter.request_fingerprint(request), command, *score, queue._encode_request(request)]
        if not server.eval(PUSH_UNLESS_SEEN, 2, dupefilter.key, queue.key, *words):
            dupefilter.log(request, scheduler.spider)
            return False
        if scheduler.stats:
            scheduler.stats.inc_value("scheduler/enqueued/redis")
        return True

    scheduler.enqueue_request = enqueue_request
