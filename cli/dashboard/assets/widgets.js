// Small pieces that every view uses: numbers, times, phases and tables.

import { el } from "./dom.js";

const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const number = (value) => (value ?? 0).toLocaleString("en");
export const compact = (value) => (value < 10_000 ? number(Math.round(value)) : compactFormat.format(value));
export const plural = (count, noun) => `${compact(count)} ${noun}${count === 1 ? "" : "s"}`;

/** The time from `start` until `end`, or until now. */
export function elapsed(start, end) {
  if (!start) return "";
  const seconds = Math.max(0, Math.round(((end ? Date.parse(end) : Date.now()) - Date.parse(start)) / 1000));
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

export const ago = (time) => (time ? el("time", { datetime: time, title: time }, `${elapsed(time)} ago`) : "–");

const MARKS = {
  Succeeded: "M4.5 8.3l2.4 2.4 4.6-5",
  Failed: "M5.3 5.3l5.4 5.4m0-5.4l-5.4 5.4",
  Running: "M6.5 5.2v5.6L11 8z",
  Stalled: "M8 4.3v4.4m0 2.8v.1",
  Blocked: "M4.8 8h6.4",
  Cancelled: "M5.8 5.8h4.4v4.4H5.8z",
  Suspended: "M6.3 5.3v5.4m3.4-5.4v5.4",
  Skipped: "M5 5.5L7.5 8 5 10.5m3.8-5L11.3 8l-2.5 2.5",
};
const CLOCK = "M8 4.6V8l2.2 1.5";

/** A phase as a shape as well as a colour. */
export function mark(phase) {
  return el(
    "svg",
    { class: "mark", "data-phase": phase, viewBox: "0 0 16 16", role: "img", "aria-label": phase },
    el("rect", { width: 16, height: 16, rx: 8 }),
    el("path", { d: MARKS[phase] ?? CLOCK }),
  );
}

export const badge = (phase) => el("span", { class: "badge", "data-phase": phase }, phase);

export const notice = (text, phase) => text && el("p", { class: "notice", "data-phase": phase }, text);

/** Status words some reasons to follow the name of their field, as in `waiting: for crawl`. */
export const waiting = (task) => task.waiting?.replace(/^for /, "Waiting for ");

/** Labelled values. Those without a value are left out. */
export function facts(pairs) {
  const shown = Object.entries(pairs).filter(([, value]) => value);
  return el(
    "dl",
    { class: "facts" },
    shown.map(([label, value]) => el("div", {}, el("dt", {}, label), el("dd", {}, value))),
  );
}

/** A heading that ends in `#` is that of a column of numbers. */
export function table(headings, rows) {
  const style = (column) => ({ class: headings[column].endsWith("#") && "numeric" });
  const head = headings.map((text, column) => el("th", style(column), text.replace(/#$/, "")));
  const body = rows.map(({ cells, selected }) =>
    el("tr", { class: selected && "selected" }, cells.map((cell, column) => el("td", style(column), cell))),
  );
  return el("div", { class: "scroll" }, el("table", {}, el("thead", {}, el("tr", {}, head)), el("tbody", {}, body)));
}

/** The end of a log. `key` tells it from other logs, so that each opens at its last line. */
export function logView(log, key) {
  if (!log) return null;
  if (log.error) return notice(log.error, "Stalled");
  const text = log.text || "Nothing has been logged.";
  return el("div", { class: "log", "data-key": key, tabindex: 0, "aria-label": "Log" }, el("pre", {}, text));
}

export function rejectsView(rejects) {
  if (rejects?.error) return notice(rejects.error, "Stalled");
  if (!rejects?.length) return null;
  const rows = rejects.map(({ input, line, reason, text }) => ({
    cells: [input, line ? number(line) : "–", reason, el("code", {}, text)],
  }));
  return el("div", { class: "rejects" }, el("h3", {}, "Rejects"), table(["Input", "Line#", "Reason", "Text"], rows));
}
