// A Workflow as a graph of its tasks, and as a list when it has many.

import { workflowCommands } from "./commands.js";
import { el } from "./dom.js";
import { graph } from "./graph.js";
import { historySection } from "./history.js";
import { search, valueOf } from "./inputs.js";
import { partsBar } from "./parts.js";
import { link, pin, subjectOf } from "./route.js";
import { taskSections } from "./task.js";
import { ago, badge, compact, elapsed, facts, hint, mark, notice, plural, section, waiting } from "./widgets.js";

/** Past this many tasks, a list that can be searched comes before the graph. */
const MOST_DRAWN = 12;
const URGENCY = ["Failed", "Stopped", "Cancelled", "Running", "Waiting"];

function progress(task) {
  if (task.phase === "Waiting") return waiting(task) ?? "Waiting";
  if (!task.attempts || task.phase === "Stopped") return task.phase;
  const usual = task.phase === "Succeeded" && task.outcome === "finished";
  const made = task.figures.find(({ label }) => label === "issued" || label === "held back");
  const figures = [
    !usual && task.outcome,
    task.warnings.length && plural(task.warnings.length, "warning"),
    task.parts > 1 && `${compact(task.succeeded)}/${compact(task.parts)} parts`,
    made ? `${compact(made.count)} ${made.label}` : task.items && plural(task.items, "item"),
    task.highestAttempt > 1 && `attempt ${task.highestAttempt}`,
  ];
  return figures.filter(Boolean).join(" · ") || task.phase;
}

function taskLink(task, at, kind, ...content) {
  const current = task.name === at.task;
  // An empty name says that no task is wanted, where none at all would open the failure.
  const href = link({ namespace: at.namespace, workflow: at.workflow, task: current ? "" : task.name });
  const why = waiting(task) ?? task.message ?? task.warnings[0];
  const title = [...new Set([task.name, task.kind, progress(task), why])].filter(Boolean).join("\n");
  const data = { "data-key": task.name, "data-task": task.name, "data-phase": task.phase };
  return el("a", { class: kind, href, title, ...data, "aria-current": current && "true" }, content);
}

function taskGraph({ tasks, edges }, at) {
  const node = (task) => {
    const duration = el("small", {}, elapsed(task.started, task.ended));
    const head = el("div", { class: "head" }, mark(task.phase), el("b", {}, task.name), duration);
    const line = el("div", { class: "line" }, progress(task));
    return { id: task.name, element: taskLink(task, at, "node", head, line, partsBar(task)) };
  };
  const arrows = edges.map((edge) => ({ ...edge, class: `${edge.kind} ${edge.followed ? "followed" : ""}` }));
  const width = Math.max(196, ...tasks.map((task) => 100 + 8 * task.name.length));
  return graph(tasks.map(node), arrows, { width, height: 66, spacing: edges.some((edge) => edge.label) ? 84 : 44 });
}

function taskList(workflow, at) {
  const key = `tasks of ${workflow.name}`;
  const words = valueOf(key).toLowerCase().split(/\s+/);
  const rank = (task) => (URGENCY.includes(task.phase) ? URGENCY.indexOf(task.phase) : URGENCY.length);
  const found = workflow.tasks
    .filter((task) => words.every((word) => `${task.name} ${task.phase}`.toLowerCase().includes(word)))
    .sort((a, b) => rank(a) - rank(b));
  const row = (task) =>
    taskLink(task, at, "chip", mark(task.phase), el("b", {}, task.name), el("small", {}, progress(task)));
  return [
    search(key, "Find a task by name or phase"),
    found.length ? el("div", { class: "chips" }, found.map(row)) : hint("No task matches."),
    el("details", { class: "drawing" }, el("summary", {}, "Graph"), taskGraph(workflow, at)),
  ];
}

/** A local run has no CronWorkflow to link to, and neither has a run that outlived its own. */
function scheduleLink(schedule, { namespace }, schedules) {
  const exists = schedules.some((cron) => cron.namespace === namespace && cron.name === schedule);
  return exists ? el("a", { href: link({ namespace, schedule }) }, schedule) : schedule;
}

/** `answer` is the server's. */
export function workflowSections({ data: workflow, error }, at, schedules) {
  if (error) return notice(error, "Stalled");
  const failure = workflow.tasks.find((task) => task.phase === "Failed");
  if (failure && at.task == null && !at.job && !at.issuer) pin(at, { task: failure.name });
  const items = workflow.tasks.reduce((sum, task) => sum + task.items, 0);
  const heading = facts({
    Schedule: scheduleLink(workflow.schedule, at, schedules),
    "Tasks ended": workflow.progress,
    Items: items && compact(items),
    Started: workflow.started && ago(workflow.started),
    Duration: elapsed(workflow.started, workflow.ended),
    "Flow id": workflow.flowId,
  });
  const isUsual = ["Running", "Succeeded"].includes(workflow.phase) && !(workflow.warns && workflow.ended);
  const isTold = workflow.phase === "Failed" && at.task === failure?.name && workflow.message.endsWith(failure.message);
  const task = workflow.tasks.find((task) => task.name === at.task);
  const version = JSON.stringify([workflow.flowId, workflow.phase, workflow.progress]);
  return [
    section(
      "workflow",
      `${at.namespace}/${at.workflow}`,
      [el("h1", {}, workflow.name), badge(workflow.phase), heading],
      !isUsual && !isTold && notice(workflow.message, workflow.phase === "Succeeded" ? "Stalled" : workflow.phase),
      workflow.tasks.length > MOST_DRAWN ? taskList(workflow, at) : taskGraph(workflow, at),
      workflowCommands(workflow),
    ),
    taskSections(workflow, at),
    workflow.tasks.some((task) => task.attempts) || workflow.schedule
      ? historySection(
          { ...subjectOf(at, "swf", workflow.name), task: task?.name },
          at,
          (task ?? workflow).parts,
          version,
        )
      : null,
  ].flat();
}
