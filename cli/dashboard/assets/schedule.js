// A CronWorkflow: its times, the runs that still exist, and the history of all of them.

import { otherAttemptSection } from "./attempt.js";
import { scheduleCommands } from "./commands.js";
import { el } from "./dom.js";
import { historySection } from "./history.js";
import { link, subjectOf } from "./route.js";
import { ago, badge, elapsed, facts, hint, notice, section, table, withMark } from "./widgets.js";

export function scheduleSections(overview, at) {
  const isHere = (object) => object.namespace === at.namespace;
  const cron = overview.cronWorkflows.find((cron) => isHere(cron) && cron.name === at.schedule);
  if (!cron) return notice(`scwf/${at.schedule} is not in ${overview.place}.`, "Stalled");
  const runs = overview.workflows.filter((run) => isHere(run) && run.schedule === cron.name);
  const rows = runs.map(({ namespace, name, phase, started, ended, message }) => ({
    cells: [
      el("a", { href: link({ namespace, workflow: name }) }, name),
      withMark(phase, phase),
      ago(started),
      elapsed(started, ended),
      el("span", { class: "wrap" }, message),
    ],
  }));
  const heading = facts({
    Schedule: `${cron.schedule} (${cron.timeZone})`,
    "Last run": cron.lastRun && ago(cron.lastRun),
    "Last success": cron.lastSuccess && ago(cron.lastSuccess),
    "Next run": cron.nextRun && ago(cron.nextRun),
  });
  const subject = subjectOf(at, "scwf", cron.name);
  const version = JSON.stringify(runs.map((run) => [run.name, run.phase, run.progress]));
  return [
    section(
      "schedule",
      `${at.namespace}/${cron.name}`,
      [el("h1", {}, cron.name), badge(cron.phase), heading],
      cron.phase !== "Scheduled" && notice(cron.message, cron.phase),
      rows.length ? table(["Run", "Phase", "Started", "Duration#", "Message"], rows) : hint("It has no run now."),
      scheduleCommands(cron),
    ),
    at.job && otherAttemptSection(subject, at),
    (cron.lastRun || runs.length > 0) &&
      historySection(subject, at, Math.max(0, ...runs.map((run) => run.parts)), version),
  ];
}
