// One task: its parts, the attempts of one of them, and an attempt's log.

import { el } from "./dom.js";
import { partPhases, partsMap } from "./parts.js";
import { link } from "./route.js";
import { ago, badge, elapsed, facts, logView, mark, notice, number, rejectsView, table, waiting } from "./widgets.js";

function partPicker(task, part) {
  const phases = partPhases(task);
  const tally = [...Map.groupBy(phases, (phase) => phase)].map(([phase, all]) =>
    el("span", {}, mark(phase), `${number(all.length)} ${phase.toLowerCase()}`),
  );
  const field = el("input", { id: "part", type: "number", min: 0, max: task.parts - 1, value: part, "data-key": part });
  return el(
    "div",
    { class: "parts" },
    el("div", { class: "tally" }, el("label", {}, "Part", field), tally),
    partsMap(phases, part),
  );
}

function attemptsTable(attempts, at) {
  if (attempts.error) return notice(attempts.error, "Stalled");
  if (!attempts.length) return el("p", { class: "hint" }, "No attempt of this part has a record yet.");
  const rows = attempts.map(({ attempt, phase, outcome, started, ended, items, key }) => ({
    selected: attempt === at.attempt,
    cells: [
      el("a", { href: link({ ...at, attempt }) }, `Attempt ${attempt}`),
      el("span", { class: "with-mark" }, mark(phase), outcome),
      ago(started),
      elapsed(started, ended),
      items == null ? "–" : number(items),
      el("code", {}, key),
    ],
  }));
  return table(["Attempt", "Outcome", "Started", "Duration#", "Items#", "Job"], rows);
}

export function taskView({ task, at, attempts, log, rejects }) {
  const counts = task.counts;
  return el(
    "section",
    { id: "task", "data-key": task.name },
    el(
      "header",
      {},
      el("h2", {}, task.name),
      badge(task.phase),
      facts({
        Kind: task.kind,
        Outcome: task.outcome,
        Attempts: task.attempts && number(task.attempts),
        Items: !counts && task.items && number(task.items),
        Read: counts && number(counts.read),
        Issued: counts && number(counts.issued),
        Duplicates: counts && number(counts.duplicates),
        Rejects: counts && number(counts.rejected),
      }),
    ),
    notice(waiting(task), "Waiting"),
    notice(task.message, task.phase === "Failed" ? "Failed" : "Stalled"),
    task.parts > 1 && partPicker(task, at.part),
    attempts && attemptsTable(attempts, at),
    logView(log, link(at)),
    rejectsView(rejects),
  );
}
