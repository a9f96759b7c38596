// Small pieces that every view uses: numbers, times, phases and tables.

import { el } from "./dom.js";

const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const number = (value) => (value ?? 0).toLocaleString("en");
export const compact = (value) => (value < 10_000 ? number(Math.round(value)) : compactFormat.format(value));
export const plural = (count, noun) => `${compact(count)} ${noun}${count === 1 ? "" : "s"}`;


/** Only all is 100%, and only none is 0%. */
export function percent(share) {
  return `${share > 0 && share < 1 ? Math.min(99, Math.max(1, Math.round(100 * share))) : Math.round(100 * share)}%`;
}

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, count)) / 10));
  return `${(count / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

let stoppedAt = null;
const now = () => stoppedAt ?? Date.now();

/** While the page is stale, nothing on it may seem to run. Null lets them go on. */
export function stopClocks(time) {
  stoppedAt = time;
}

/** The time from `start` until `end`, or until now. */
export function elapsed(start, end) {
  if (!start) return "";
  const seconds = Math.max(0, Math.round(((end ? Date.parse(end) : now()) - Date.parse(start)) / 1000));
  const [minutes, hours, days] = [60, 3600, 86_400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

export function ago(time) {
  if (!time) return "–";
  // Clocks differ a little, and what has just happened must not seem to lie ahead.
  const isAhead = Date.parse(time) > now() + 2000;
  const text = isAhead ? `in ${elapsed(new Date(now()).toISOString(), time)}` : `${elapsed(time)} ago`;
  return el("time", { datetime: time, title: time }, text);
}

const MARKS = {
  Succeeded: "M4.5 8.3l2.4 2.4 4.6-5",
  Failed: "M5.3 5.3l5.4 5.4m0-5.4l-5.4 5.4",
  Running: "M6.5 5.2v5.6L11 8z",
  Stalled: "M8 4.3v4.4m0 2.8v.1",
  Blocked: "M4.8 8h6.4",
  Cancelled: "M5.8 5.8h4.4v4.4H5.8z",
  Stopped: "M5.8 5.8h4.4v4.4H5.8z",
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

export const hint = (...text) => el("p", { class: "hint" }, text);

export const withMark = (phase, ...text) => el("span", { class: "with-mark" }, mark(phase), text);

/** An answer of `detail`, drawn by `draw` once there is one. An error stands above what was last known. */
export function loaded({ data, error }, draw) {
  const loading = !error && el("p", { class: "loading hint" }, "Loading…");
  return [notice(error, "Stalled"), data === undefined ? loading : draw(data)];
}

/** A card of the page. `key` tells it from the same card of another selection. */
export function section(id, key, heading, ...content) {
  return el("section", { id, "data-key": key }, el("header", {}, heading), content);
}
