// One task: its parts, the attempts of one of them, and an attempt's checks and log.

import { detail } from "./api.js";
import { attemptsTable, findingsView, otherAttemptSection } from "./attempt.js";
import { taskCommands } from "./commands.js";
import { countsView } from "./counts.js";
import { deliverySection } from "./delivery.js";
import { el } from "./dom.js";
import { logView } from "./log.js";
import { likeliestPart, partPhases, partsMap, tally } from "./parts.js";
import { pipeletsSection } from "./pipelets.js";
import { rejectsSection } from "./rejects.js";
import { pin, subjectOf } from "./route.js";
import { badge, facts, hint, loaded, mark, notice, number, section, waiting } from "./widgets.js";

function partPicker(task, part) {
  const counts = tally(task).map(({ phase, label, count }) => el("span", {}, mark(phase), `${number(count)} ${label}`));
  const field = el("input", { id: "part", type: "number", min: 0, max: task.parts - 1, value: part });
  return el(
    "div",
    { class: "parts" },
    el("div", { class: "tally" }, el("label", {}, "Part", field), counts),
    partsMap(partPhases(task), part),
  );
}

/** The attempt that the address names, or else the latest, which it names from then on. */
function chosenAttempt(attempts, at) {
  if (at.job) return attempts.find(({ key }) => key === at.job);
  const found = at.attempt ? attempts.find(({ attempt }) => attempt === Number(at.attempt)) : attempts.at(-1);
  if (found) pin(at, { job: found.key, attempt: null });
  return found;
}

function attemptsView(attempts, chosen, task, subject, at) {
  if (!attempts.length) return hint("No attempt of this part has a record yet.");
  const rows = attemptsTable(attempts, at);
  if (!chosen) return [rows, notice(`This part has no attempt ${at.attempt}.`, "Stalled")];
  const { part, attempt, outcome, phase, key, message } = chosen;
  const log = detail("log", { ...subject, part, attempt, key }, { version: outcome, live: phase === "Running" });
  const isNews = message && !task.message?.includes(message.slice(0, 200));
  return [rows, isNews && notice(message, phase), findingsView(chosen), logView(log, key)];
}

export function taskSections(workflow, at) {
  const owner = subjectOf(at, "swf", workflow.name);
  const task = workflow.tasks.find((task) => task.name === at.task);
  if (task?.attempts && at.part == null) pin(at, { part: likeliestPart(task) });
  const part = Number(at.part ?? 0);
  const hasPart = Number.isInteger(part) && part >= 0 && part < (task?.parts ?? 1);
  const subject = { ...owner, task: at.task };
  const [live, version] = [task?.phase === "Running", JSON.stringify([workflow.flowId, task?.phase, task?.attempts])];
  const partVersion = task && hasPart && version + partPhases(task)[part];
  const attempts =
    partVersion && task.attempts && detail("attempts", { ...subject, part }, { version: partVersion, live });
  const chosen = attempts?.data && chosenAttempt(attempts.data, at);
  if (at.job && !chosen && (!attempts || attempts.data)) return otherAttemptSection(owner, at);
  if (!task) return at.task && notice(`${workflow.name} has no task “${at.task}”. Select one above.`, "Stalled");

  const isIssuer = task.kind === "issuer";
  const figures = (isIssuer && live && detail("counts", subject, { live }).data) || task.figures;
  const heading = facts({
    Kind: task.kind,
    Outcome: task.outcome,
    Attempts: task.attempts && number(task.attempts),
    Items: !isIssuer && task.items && number(task.items),
    "Items of failed attempts": !isIssuer && task.failedItems && number(task.failedItems),
  });
  const stored = { subject, at, flowId: workflow.flowId, version: version + JSON.stringify(figures), live };
  return [
    section(
      "task",
      task.name,
      [el("h2", {}, task.name), badge(task.phase), heading],
      notice(waiting(task), "Waiting"),
      notice(task.message, task.phase === "Failed" ? "Failed" : "Stalled"),
      task.warnings.map((text) => notice(text, "Stalled")),
      countsView(figures),
      task.parts > 1 && partPicker(task, hasPart ? part : 0),
      !hasPart && notice(`It has no part ${at.part}. It has ${task.parts ?? "none yet"}, counted from 0.`, "Stalled"),
      attempts ? loaded(attempts, (all) => attemptsView(all, chosen, task, subject, at)) : null,
      hasPart && taskCommands(workflow, task, part),
    ),
    ...(isIssuer && task.attempts ? [deliverySection(stored), rejectsSection(stored), pipeletsSection(stored)] : []),
  ];
}
