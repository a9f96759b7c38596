// What became of an issuer's items, as figures that add up, and what has changed since the last run.

import { el } from "./dom.js";
import { capital, facts, number } from "./widgets.js";

const CHANGES = ["new", "changed", "gone", "unchanged"];

function changesView(figures) {
  const share = ({ label, count }) => count > 0 && el("i", { "data-change": label, style: { flexGrow: count } });
  const key = ({ label, count }) => el("span", {}, el("i", { "data-change": label }), `${number(count)} ${label}`);
  const bar = el("div", { class: "bar" }, figures.map(share));
  return el("div", { class: "changes" }, bar, el("div", { class: "tally" }, figures.map(key)));
}

/** `more` are further facts about the same issuer. */
export function countsView(figures, more = {}) {
  const { changes, counts } = Object.groupBy(figures, ({ label }) => (CHANGES.includes(label) ? "changes" : "counts"));
  if (!counts) return null;
  const named = Object.fromEntries(counts.map(({ label, count }) => [capital(label), number(count)]));
  return [el("div", { class: "counts" }, facts({ ...named, ...more })), changes && changesView(changes)];
}
