// A Workflow as a graph of its tasks.

import { el } from "./dom.js";
import { graph } from "./graph.js";
import { partsBar } from "./parts.js";
import { link } from "./route.js";
import { ago, badge, compact, elapsed, facts, mark, notice, plural, waiting } from "./widgets.js";

function progress(task) {
  if (task.phase === "Waiting") return waiting(task) ?? "Waiting";
  if (!task.attempts) return task.phase;
  const usual = task.phase === "Succeeded" && task.outcome === "finished";
  const figures = [
    !usual && task.outcome,
    task.parts > 1 && `${compact(task.succeeded ?? 0)}/${compact(task.parts)} parts`,
    task.counts ? `${compact(task.counts.issued)} issued` : task.items && plural(task.items, "item"),
    task.highestAttempt > 1 && `attempt ${task.highestAttempt}`,
  ];
  return figures.filter(Boolean).join(" · ") || task.phase;
}

function taskNode(task, at) {
  const current = task.name === at.task;
  const href = link({ namespace: at.namespace, workflow: at.workflow, task: current ? null : task.name });
  const title = [task.name, task.kind, waiting(task) ?? task.message].filter(Boolean).join("\n");
  const duration = elapsed(task.started, task.finished);
  const element = el(
    "a",
    { class: "node", href, title, "data-task": task.name, "data-phase": task.phase, "aria-current": current && "true" },
    el("div", { class: "head" }, mark(task.phase), el("b", {}, task.name), el("small", {}, duration)),
    el("div", { class: "line" }, progress(task)),
    partsBar(task),
  );
  return { id: task.name, element };
}

function wasFollowed(edge, from, to) {
  const keys = edge.label.split(", ");
  const taken = from.phase === "Failed" ? ["failed"] : ["", "next"];
  const matches = edge.kind !== "route" || [from.outcome, ...taken].some((key) => keys.includes(key));
  return from.finished && to.activated && matches;
}

export function workflowView(workflow, at) {
  if (workflow.error) return notice(workflow.error, "Stalled");
  const tasks = new Map(workflow.tasks.map((task) => [task.name, task]));
  const edges = workflow.edges.map((edge) => ({
    ...edge,
    class: `${edge.kind} ${wasFollowed(edge, tasks.get(edge.from), tasks.get(edge.to)) ? "followed" : ""}`,
  }));
  const spacing = edges.some((edge) => edge.label) ? 84 : 44;
  const items = workflow.tasks.reduce((sum, task) => sum + (task.counts ? 0 : (task.items ?? 0)), 0);
  return el(
    "section",
    { id: "workflow", "data-key": `${at.namespace}/${at.workflow}` },
    el(
      "header",
      {},
      el("h1", {}, workflow.name),
      badge(workflow.phase),
      facts({
        Tasks: workflow.progress,
        Items: items && compact(items),
        Started: workflow.started && ago(workflow.started),
        Duration: elapsed(workflow.started, workflow.finished),
        "Flow id": workflow.flowId,
      }),
    ),
    ["Failed", "Stalled", "Cancelled"].includes(workflow.phase) && notice(workflow.message, workflow.phase),
    graph(workflow.tasks.map((task) => taskNode(task, at)), edges, { width: 196, height: 66, spacing }),
  );
}
