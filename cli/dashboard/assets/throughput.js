// Items read a second, worked out from the counts that the page has seen since it was opened.

import { el } from "./dom.js";

// Counts move in steps, at each commit, so a rate is taken over several of them.
const WINDOW_MS = 20_000;
const KEPT_SAMPLES = 90;
// How long a commit may take to reach the page.
const LAG_MS = 10_000;

let series = new Map();

const keyOf = (issuer, slot) => JSON.stringify([issuer.namespace, issuer.name, slot.slot]);

/** Counts that appear with no new commit are a starting slot's stored ones, and no throughput. */
function isComparable(old, { counts: { read }, lastCommit }, now) {
  return old.read <= read && (old.read > 0 || !read || Date.parse(lastCommit) > Date.now() - (now - old.time) - LAG_MS);
}

export function sample(issuers) {
  const [now, earlier] = [performance.now(), series];
  series = new Map();
  for (const issuer of issuers) {
    for (const slot of issuer.slots) {
      const { read } = slot.counts;
      const samples = (earlier.get(keyOf(issuer, slot)) ?? []).filter((old) => isComparable(old, slot, now));
      const since = samples.find((old) => now - old.time <= WINDOW_MS) ?? samples.at(-1);
      const rate = since ? ((read - since.read) * 1000) / Math.max(now - since.time, 1000) : null;
      series.set(keyOf(issuer, slot), [...samples.slice(1 - KEPT_SAMPLES), { time: now, read, rate }]);
    }
  }
}

/** Of one slot, or of the whole issuer. Null until it has been seen twice. */
export function rate(issuer, slot) {
  const rates = (slot ? [slot] : issuer.slots).map((one) => series.get(keyOf(issuer, one))?.at(-1).rate);
  return rates.some((value) => value != null) ? rates.reduce((sum, value) => sum + (value ?? 0), 0) : null;
}

export function sparkline(issuer, slot) {
  const rates = (series.get(keyOf(issuer, slot)) ?? []).map((point) => point.rate ?? 0);
  const top = Math.max(1, ...rates);
  const points = rates.map((value, index) => `${(60 * index) / (rates.length - 1)} ${15 - (14 * value) / top}`);
  const d = points.length > 1 ? `M${points.join("L")}` : "M0 15H60";
  return el("svg", { class: "spark", viewBox: "0 0 60 16", "aria-hidden": "true" }, el("path", { d }));
}
