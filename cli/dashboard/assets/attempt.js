// Attempts: as rows, with their checks, and on their own when they are of another run.

import { detail } from "./api.js";
import { el } from "./dom.js";
import { logView } from "./log.js";
import { link } from "./route.js";
import { ago, badge, elapsed, facts, loaded, notice, number, percent, section, table, withMark } from "./widgets.js";

const VERDICTS = { passed: "Succeeded", failed: "Failed", warned: "Stalled", accepted: "Skipped" };

export function attemptsTable(attempts, at) {
  const rows = attempts.map(({ attempt, phase, outcome, started, ended, items, key }) => ({
    selected: key === at.job,
    cells: [
      el("a", { href: link({ ...at, attempt: null, job: key }) }, `Attempt ${attempt}`),
      withMark(phase, outcome),
      ago(started),
      elapsed(started, ended) || "–",
      items == null ? "–" : number(items),
      el("code", {}, key),
    ],
  }));
  const headings = ["Attempt", "Outcome", "Started", "Duration#", "Items#", "Job"];
  return el("div", { class: "attempts" }, table(headings, rows));
}

/** Each check with its figures, and the share of the items that has each field. */
export function findingsView({ findings: { checks = [], coverage = {}, measured, warnings = [] } }) {
  const rows = checks.map(({ check, result, message }) => ({
    cells: [el("code", {}, check), withMark(VERDICTS[result], result), message],
  }));
  const share = ([name, count]) =>
    el(
      "div",
      { title: `${name} is in ${number(count)} of ${number(measured)} items` },
      el("code", {}, name),
      el("div", { class: "bar" }, count > 0 && el("i", { style: { width: `${(100 * count) / measured}%` } })),
      percent(count / measured),
    );
  const fields = measured > 0 ? Object.entries(coverage).sort(([, a], [, b]) => a - b) : [];
  return [
    rows.length > 0 && el("div", { class: "checks" }, table(["Check", "Result", "Figures"], rows)),
    warnings.filter((text) => !checks.some(({ message }) => message === text)).map((text) => notice(text, "Stalled")),
    fields.length > 0 &&
      el(
        "details",
        { class: "coverage" },
        el("summary", {}, `Coverage of ${number(measured)} items`),
        el("div", {}, fields.map(share)),
      ),
  ];
}

/** The job that the address names, which is not of the run that the page shows. */
export function otherAttemptSection(subject, at) {
  const job = detail("job", { ...subject, job: at.job }, { live: true });
  const { key, task, part, attempt, phase, flowId, runTime, message } = job.data ?? {};
  const log = key && detail("log", { ...subject, job: key }, { version: phase, live: phase === "Running" });
  const present = el("a", { href: link({ ...at, job: null, attempt: null }) }, "See the present run.");
  return section(
    "task",
    at.job,
    [
      el("h2", {}, key ? `${task}, part ${part}, attempt ${attempt}` : at.job),
      key && badge(phase),
      facts({ "Run time": runTime, "Flow id": flowId }),
    ],
    key && at.workflow && notice(["This attempt is of another run. ", present], "Waiting"),
    loaded(job, (found) => [
      attemptsTable([found], at),
      notice(message, "Failed"),
      findingsView(found),
      logView(log, key),
    ]),
  );
}
