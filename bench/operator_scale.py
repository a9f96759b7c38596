#!/usr/bin/env python3
"""Measures the operator on a real API server. Run it under `e2e/cluster/cluster.sh exec`.

`workflows` and `parts` need only a control plane, and this script plays the kubelet. `chain` needs a node that has
Sluice's image. API calls are counted by the API server itself, so the reads include the garbage collector's.
"""

import argparse
import http.client
import json
import os
import re
import statistics
import subprocess
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]
CHECKOUT = Path(__file__).resolve().parent.parent
FINISHED = json.dumps({"version": 1, "outcome": "finished"})
NO_IMAGE = "never-pulled"
IDLE_SECONDS = 10
PATIENCE_SECONDS = 1800


class Api:
    """One new namespace of the cluster, through `kubectl proxy`."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.namespace = f"bench-{uuid.uuid4().hex[:6]}"
        self.pods = f"/api/v1/namespaces/{self.namespace}/pods"
        self.workflows = f"/apis/sluice.dev/v1alpha1/namespaces/{self.namespace}/workflows"
        self.local = threading.local()
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})
        accounts = f"/api/v1/namespaces/{self.namespace}/serviceaccounts"
        wait_until(lambda: bool(json.loads(self.call("GET", accounts))["items"]))

    def call(self, method: str, path: str, body: Json | None = None) -> bytes:
        if not hasattr(self.local, "connection"):
            self.local.connection = http.client.HTTPConnection("127.0.0.1", self.port)
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        self.local.connection.request(method, path, body and json.dumps(body), {"Content-Type": media})
        reply = self.local.connection.getresponse()
        content: bytes = reply.read()
        if reply.status >= 400:
            raise RuntimeError(f"{method} {path}: {content.decode()}")
        return content

    def watch(self, path: str, see: Callable[[str, Json], None]) -> None:
        """Calls `see`, on a thread of its own, with each change from now on."""
        version = json.loads(self.call("GET", f"{path}?limit=1"))["metadata"]["resourceVersion"]

        def follow(version: str) -> None:
            while True:
                connection = http.client.HTTPConnection("127.0.0.1", self.port)
                try:
                    connection.request("GET", f"{path}?watch=true&resourceVersion={version}")
                    for event in map(json.loads, connection.getresponse()):
                        version = event["object"]["metadata"]["resourceVersion"]
                        see(event["type"], event["object"])
                except (OSError, http.client.HTTPException):
                    return

        threading.Thread(target=follow, args=[version], daemon=True).start()

    def submit(self, name: str, image: str, tasks: list[Json], runner_version: str = "") -> None:
        head = {"apiVersion": "sluice.dev/v1alpha1", "kind": "Workflow", "metadata": {"name": name}}
        # With no node the scheduler would only add its complaints to the calls that are counted.
        pod: Json = {"spec": {"schedulerName": "none"}} if image == NO_IMAGE else {}
        if runner_version:
            pod["metadata"] = {"annotations": {"sluice.dev/runner-in-image": runner_version}}
        self.call("POST", self.workflows, {**head, "spec": {"image": image, "pod": pod, "tasks": tasks}})

    def requests(self) -> Counter[str]:
        """The requests so far of the kinds that the operator makes and this script does not."""
        counts: Counter[str] = Counter()
        for text, count in re.findall(
            r"^apiserver_request_total\{(.*)\} (\S+)", self.call("GET", "/metrics").decode(), re.M
        ):
            labels = dict(re.findall(r'(\w+)="([^"]*)"', text))
            verb, target = labels["verb"], f"{labels['resource']}/{labels['subresource']}".rstrip("/")
            ours = target in ("pods", "workflows/status") or labels["group"] == "events.k8s.io"
            if verb not in ("LIST", "WATCH") and (ours or (verb, target) == ("GET", "workflows")):
                counts[f"{verb} {target}"] += int(float(count))
        return counts


class Run:
    """The operator as a process, and what the watches have shown of its work."""

    def __init__(self, api: Api, pid: int, play_kubelet: bool) -> None:
        self.api, self.pid, self.play_kubelet = api, pid, play_kubelet
        self.lock = threading.Lock()
        self.held: list[str] | None = []
        self.pool = ThreadPoolExecutor(8)
        self.created: list[float] = []
        self.runnable: dict[str, float] = {}
        self.ended: dict[str, float] = {}
        self.succeeded: set[str] = set()
        self.deleted = 0
        self.phases: dict[str, str] = {}
        self.largest_status = 0
        api.watch(api.pods, self.see_pod)
        api.watch(api.workflows, self.see_workflow)

    def see_pod(self, change: str, pod: Json) -> None:
        name, now = pod["metadata"]["name"], time.monotonic()
        self.created += [now] * (change == "ADDED")
        self.deleted += change == "DELETED"
        if pod["status"]["phase"] == "Succeeded":
            self.succeeded.add(name)
        if pod["status"]["phase"] in ("Succeeded", "Failed") or has_terminated(pod):
            self.ended.setdefault(name, now)
        if not pod["spec"].get("schedulingGates") and name not in self.runnable:
            self.runnable[name] = now
            with self.lock:
                if self.held is not None:
                    self.held.append(name)
                elif self.play_kubelet:
                    self.pool.submit(self.finish, name)

    def see_workflow(self, _change: str, workflow: Json) -> None:
        status = workflow.get("status", {})
        self.phases[workflow["metadata"]["name"]] = status.get("phase", "")
        self.largest_status = max(self.largest_status, len(json.dumps(status, separators=(",", ":"))))

    def finish(self, name: str) -> None:
        state = {"terminated": {"exitCode": 0, "message": FINISHED}}
        main = {"name": "main", "image": "", "imageID": "", "ready": False, "restartCount": 0, "state": state}
        status = {"phase": "Succeeded", "containerStatuses": [main]}
        self.api.call("PATCH", f"{self.api.pods}/{name}/status", {"status": status})

    def release(self) -> None:
        """From now on each pod ends as soon as it may run."""
        with self.lock:
            held, self.held = self.held or [], None
        for name in held:
            self.pool.submit(self.finish, name)

    def wait_for_success(self, count: int) -> None:
        wait_until(
            lambda: sum(phase in ("Succeeded", "Failed", "Stalled") for phase in list(self.phases.values())) == count
        )
        if set(self.phases.values()) != {"Succeeded"}:
            raise RuntimeError(f"not every Workflow succeeded: {Counter(self.phases.values())}")

    def report_idle(self, when: str) -> None:
        time.sleep(2)
        before = self.api.requests()
        time.sleep(IDLE_SECONDS)
        writes = {kind: count for kind, count in (self.api.requests() - before).items() if not kind.startswith("GET")}
        show(f"API writes in {IDLE_SECONDS} s {when}", str(writes or 0))

    def report(self, attempts: int, before: Counter[str], began: float) -> None:
        wait_until(lambda: self.deleted >= attempts)
        seconds, calls = time.monotonic() - began, self.api.requests() - before
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]
        ticks = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        show("attempts / pods created", f"{attempts} / {len(self.created)} in {seconds:.0f} s")
        show("operator's CPU", f"{sum(map(int, ticks)) / os.sysconf('SC_CLK_TCK'):.1f} s")
        show("operator's peak memory", f"{int(peak) * 1024 / 1e6:.0f} MB")
        show("largest status", f"{self.largest_status / 1000:.1f} kB")
        each = ", ".join(f"{kind} {count / attempts:.2f}" for kind, count in calls.most_common())
        show("API calls an attempt", f"{calls.total() / attempts:.2f} ({each})")

    def report_delays(self, count: int) -> None:
        """Of the last `count` pods, which ran one after another."""
        ends = sorted(self.ended.values())[-count:-1]
        for what, times in (("created", self.created), ("free to run", list(self.runnable.values()))):
            delays = [(start - end) * 1000 for end, start in zip(ends, times[1 - count :], strict=True)]
            show(
                f"from a pod's end until the next is {what}",
                f"median {statistics.median(delays):.0f} ms, worst {max(delays):.0f} ms",
            )


def has_terminated(pod: Json) -> bool:
    return any("terminated" in container["state"] for container in pod["status"].get("containerStatuses", []))


def wait_until(holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"nothing came in {PATIENCE_SECONDS} s")
        time.sleep(0.01)


def show(name: str, figure: str) -> None:
    print(f"  {name:<50}{figure}", flush=True)


@contextmanager
def process(command: list[str], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, text=True, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def chain_tasks(length: int) -> list[Json]:
    return [
        {"name": f"t{i}", "command": "sluice --version", "next": [f"t{i + 1}"] * (i + 1 < length)}
        for i in range(length)
    ]


def many_workflows(run: Run, args: argparse.Namespace) -> None:
    print(f"{args.workflows} Workflows of one task, all running at once; this script plays the kubelet")
    before, began = run.api.requests(), time.monotonic()
    task = {"name": "crawl", "command": "crawl"}
    list(run.pool.map(lambda i: run.api.submit(f"run-{i}", NO_IMAGE, [task]), range(args.workflows)))
    wait_until(lambda: len(run.runnable) == args.workflows)
    paused = time.monotonic()
    run.report_idle("while they all run")
    began += time.monotonic() - paused
    run.release()
    run.wait_for_success(args.workflows)
    run.report(args.workflows, before, began)
    run.report_idle("after they have all ended")
    run.api.submit("chain", NO_IMAGE, chain_tasks(args.chain))
    run.wait_for_success(args.workflows + 1)
    run.report_delays(args.chain)


def many_parts(run: Run, args: argparse.Namespace) -> None:
    print(f"One task of {args.parts} parts, up to 1000 at once; this script plays the kubelet")
    before, began = run.api.requests(), time.monotonic()
    command = f"{{% for i in range({args.parts}) %}}crawl --part={{{{ i }}}}\n{{% endfor %}}"
    run.api.submit("wide", NO_IMAGE, [{"name": "crawl", "command": command}])
    wait_until(lambda: len(run.runnable) == min(args.parts, 1000))
    run.release()
    run.wait_for_success(1)
    run.report(args.parts, before, began)


def real_chain(run: Run, args: argparse.Namespace) -> None:
    print(f"A chain of {args.chain} tasks beside {args.chain} bare pods, on a real node")
    main = {"name": "main", "image": args.image, "imagePullPolicy": "Never", "args": ["--version"]}
    spec = {"restartPolicy": "Never", "automountServiceAccountToken": False, "containers": [main]}

    def bare_pod(name: str, done: Container[str]) -> None:
        run.api.call("POST", run.api.pods, {"metadata": {"name": name}, "spec": spec})
        wait_until(lambda: name in done)

    def bare_chain(until: str, done: Container[str]) -> float:
        began = time.monotonic()
        for index in range(args.chain):
            bare_pod(f"{until}-{index}", done)
        seconds = time.monotonic() - began
        show(f"bare pods, each after the last has {until}", f"{seconds:.1f} s")
        return seconds

    bare_pod("warm-up", run.succeeded)
    # The kubelet reports a container's exit some time before the pod's phase. The operator acts on the exit.
    bare = [bare_chain("succeeded", run.succeeded), bare_chain("exited", run.ended)]

    # A job in an image that lacks the runner also has an init container, which copies it.
    version = subprocess.check_output([args.binary, "--version"], text=True).split()[1]
    images = [("in Sluice's image", args.image, "")]
    images += [("in a user's image", image, "") for image in args.user_image]
    images += [("in a user's image that has the runner", image, version) for image in args.runner_image]
    for index, (where, image, runner_version) in enumerate(images):
        tasks = [{**task, "command": "true"} if image in args.user_image else task for task in chain_tasks(args.chain)]
        began = time.monotonic()
        run.api.submit(f"chain-{index}", image, tasks, runner_version)
        run.wait_for_success(index + 1)
        seconds = time.monotonic() - began
        ratios = " and ".join(f"{seconds / other:.2f}" for other in bare)
        show(f"tasks {where}", f"{seconds:.1f} s, {ratios} times the bare pods'")
        run.report_delays(args.chain)


def storage_for(api: Api, real: bool) -> dict[str, str]:
    if not real:
        return {"SLUICE_STORAGE_URL": "s3://unused"}
    keys = {name: os.environ[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
    api.call("POST", f"/api/v1/namespaces/{api.namespace}/secrets", {"metadata": {"name": "s3"}, "stringData": keys})
    return {
        "SLUICE_STORAGE_URL": f"s3://{os.environ['CLUSTER_S3_BUCKET']}",
        "SLUICE_STORAGE_ENDPOINT": os.environ["AWS_ENDPOINT_URL"],
        "SLUICE_STORAGE_SECRET": "s3",
    }


def main() -> None:
    measures = {"workflows": many_workflows, "parts": many_parts, "chain": real_chain}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of sluice")
    parser.add_argument("measures", nargs="+", choices=measures)
    parser.add_argument("--workflows", type=int, default=1000)
    parser.add_argument("--parts", type=int, default=10_000)
    parser.add_argument("--chain", type=int, default=20, help="the length of each chain")
    parser.add_argument("--image", default="localhost/sluice:dev")
    parser.add_argument(
        "--user-image", action="append", default=[], help="also run the chain in this image, which has `true`"
    )
    parser.add_argument("--runner-image", action="append", default=[], help="and in this one, which has `sluice`")
    args = parser.parse_args()
    if "SLUICE_E2E_KUBECONFIG" not in os.environ:
        parser.error("no test cluster is named; run this under e2e/cluster/cluster.sh exec")
    os.environ.update(KUBECONFIG=os.environ["SLUICE_E2E_KUBECONFIG"], AWS_EC2_METADATA_DISABLED="true")

    for verb in (["apply"], ["wait", "--for=condition=Established"]):
        subprocess.run(
            ["kubectl", *verb, "-f", CHECKOUT / "charts/sluice/definitions"], check=True, stdout=subprocess.DEVNULL
        )
    with process(["kubectl", "proxy", "--port=0"], stdout=subprocess.PIPE) as proxy:
        port = int(next(iter(proxy.stdout or [])).rpartition(":")[2])
        for name in args.measures:
            api = Api(port)
            settings = {
                "SLUICE_IMAGE": args.image,
                "SLUICE_WATCH_NAMESPACES": api.namespace,
                "SLUICE_LOG_LEVEL": "warn",
            }
            env = {**os.environ, **settings, **storage_for(api, name == "chain")}
            with process([str(args.binary.resolve()), "operator"], env=env) as operator:
                measures[name](Run(api, operator.pid, name != "chain"), args)


if __name__ == "__main__":
    main()
