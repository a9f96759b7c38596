// Earlier runs: for each part, its items against the baseline, and each field's coverage.

import { detail } from "./api.js";
import { el } from "./dom.js";
import { choice, search, valueOf } from "./inputs.js";
import { link } from "./route.js";
import { compact, hint, loaded, notice, number, percent, plural, section, table, withMark } from "./widgets.js";

/** The history reads a record for each part of each run, so a wider one is read only when asked for. */
const MOST_PARTS_UNASKED = 100;
const MOST_CHARTS = 12;
const MOST_FIELDS = 8;

const runOf = (row) => JSON.stringify([row.runTime, row.workflow, row.flowId]);
const height = (share) => ({ height: `${100 * share}%` });
const signed = (change) => `${change < 0 ? "−" : "+"}${percent(Math.abs(change))}`;
const isAlarming = (row) => row.phase !== "Succeeded" || row.coverageFell.length > 0 || row.warnings.length > 0;

function nameOf({ task, part, args, identity }, isAlone) {
  const given = Object.entries(args).map(([name, value]) => `${name}=${value}`);
  return [isAlone || identity === "whole" ? task : `${task}.${part}`, ...given].join(" ");
}

/** One column for each run. `columns` has no row where the part did not run. */
function itemsChart(columns, at) {
  const top = Math.max(1, ...columns.flatMap((row) => [row?.items ?? 0, row?.baseline ?? 0]));
  const column = (row) => {
    if (!row) return el("span");
    const { task, part, job, runTime, outcome, items, baseline, phase } = row;
    const against = baseline == null ? "" : `, against a baseline of ${number(baseline)}`;
    const title = `${runTime}: ${outcome}, ${number(items)} items${against}`;
    const { namespace, workflow, schedule } = at;
    return el(
      "a",
      {
        href: link({ namespace, workflow, schedule, task, part, job }),
        title,
        "aria-label": title,
        "data-phase": phase,
      },
      el("i", { style: height(items / top) }),
      baseline != null && el("b", { class: "baseline", style: height(baseline / top) }),
    );
  };
  const latest = columns.findLast(Boolean);
  const figure = [compact(latest.items), latest.change != null && el("small", {}, signed(latest.change))];
  const chart = el("div", { class: "columns items" }, columns.map(column));
  return [el("span", {}, "Items"), chart, el("b", { class: "latest" }, figure)];
}

/** The fields whose share has varied most come first. */
function coverageCharts(columns, key) {
  const measured = columns.filter((row) => row && Object.keys(row.coverage).length);
  const shareOf = (row, field) => (Object.hasOwn(row.coverage, field) ? row.coverage[field] : 0);
  const spread = (field) => {
    const shares = measured.map((row) => shareOf(row, field));
    return Math.max(...shares) - Math.min(...shares);
  };
  const fields = [...new Set(measured.flatMap((row) => Object.keys(row.coverage)))].sort(
    (a, b) => spread(b) - spread(a),
  );
  const shown = valueOf(key) ? fields : fields.slice(0, MOST_FIELDS);
  const chart = (field) => {
    const hasFallen = (row) => row.coverageFell.some((fall) => fall.field === field);
    const column = (row) => {
      if (!measured.includes(row)) return el("span");
      const share = shareOf(row, field);
      const title = `${row.runTime}: ${field} is in ${percent(share)} of the items`;
      return el(
        "span",
        { class: "share", title, "data-phase": hasFallen(row) && "Stalled" },
        el("i", { style: height(share) }),
      );
    };
    const latest = measured.at(-1);
    return [
      el("code", { title: field }, field),
      el("div", { class: "columns", "data-field": field }, columns.map(column)),
      el("span", { class: hasFallen(latest) ? "latest alarming" : "latest" }, percent(shareOf(latest, field))),
    ];
  };
  return [shown.map(chart), shown.length < fields.length && choice(key, "all", `All ${fields.length} fields`)];
}

function runsTable(rows) {
  const row = (parts) => {
    const outcomes = [...Map.groupBy(parts, (part) => (part.phase === "Succeeded" ? "succeeded" : part.outcome))];
    const tally = outcomes.map(([outcome, same]) => withMark(same[0].phase, `${number(same.length)} ${outcome}`));
    const [{ runTime, flowId }] = parts;
    const note = parts.find((part) => part.message)?.message ?? parts.flatMap((part) => part.warnings)[0];
    const cells = [
      runTime,
      el("span", { class: "tally" }, tally),
      el("code", {}, flowId),
      el("span", { class: "wrap" }, note),
    ];
    return { cells };
  };
  return table(["Run time", "Parts", "Flow id", "Note"], [...Map.groupBy(rows, runOf).values()].reverse().map(row));
}

function historyView(rows, at, key) {
  const runs = [...new Set(rows.map(runOf))];
  const words = valueOf(`${key} search`).toLowerCase().split(/\s+/);
  // A record from before runs had a time is its own identity.
  const identityOf = (row) => JSON.stringify([row.task, row.identity === row.job ? row.part : row.identity]);
  const all = [...Map.groupBy(rows, identityOf).values()].filter((part) =>
    part.some((row) => row.items || row.baseline),
  );
  const inTask = Map.groupBy(all, (part) => part[0].task);
  const name = (part) => nameOf(part.at(-1), inTask.get(part[0].task).length === 1);
  const found = all.filter((part) => words.every((word) => name(part).toLowerCase().includes(word)));
  found.sort((a, b) => isAlarming(b.at(-1)) - isAlarming(a.at(-1)));
  const card = (part) => {
    const columns = runs.map((run) => part.find((row) => runOf(row) === run));
    const charts = [itemsChart(columns, at), coverageCharts(columns, `${key} fields of ${name(part)}`)];
    const { phase } = part.at(-1);
    return el("figure", { "data-key": name(part) }, el("figcaption", {}, withMark(phase, name(part))), charts);
  };
  const baseline = rows.some((row) => row.baseline != null) && " The dashed line is the baseline.";
  return [
    all.length > MOST_CHARTS && search(`${key} search`, "Find a part by task or argument"),
    runs.length > 1 && found.length > 0 && el("div", { class: "charts" }, found.slice(0, MOST_CHARTS).map(card)),
    runs.length > 1 &&
      found.length > MOST_CHARTS &&
      hint(`${number(found.length - MOST_CHARTS)} more parts; search for them.`),
    runs.length > 1 && all.length > 0 && hint("One column is one run, the latest last.", baseline),
    runsTable(rows),
  ];
}

/** `parts` is how many a run has, and `version` changes when one may have ended. */
export function historySection(subject, at, parts, version) {
  const key = `history of ${JSON.stringify(subject)}`;
  const heading = el("h2", {}, subject.task ? `Runs of ${subject.task}` : "Runs");
  if (parts > MOST_PARTS_UNASKED && !valueOf(key)) {
    return section("history", key, [heading, choice(key, "asked", `Read the history of ${plural(parts, "part")}`)]);
  }
  const history = detail("history", subject, { version, costly: true });
  if (!history.data?.length) return history.error && section("history", key, heading, notice(history.error, "Stalled"));
  return section(
    "history",
    key,
    heading,
    loaded(history, (rows) => historyView(rows, at, key)),
  );
}
