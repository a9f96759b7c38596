// Items read a second, worked out from the counts that the page has seen since it was opened.

import { el } from "./dom.js";

// Counts move in steps, at each commit, so a rate is taken over several of them.
const WINDOW_MS = 20_000;
const KEPT_SAMPLES = 90;

let series = new Map();

const keyOf = (issuer, slot) => JSON.stringify([issuer.namespace, issuer.name, slot?.slot]);

export function sample(issuers) {
  const [now, earlier] = [performance.now(), series];
  series = new Map();
  for (const issuer of issuers) {
    for (const slot of [null, ...issuer.slots]) {
      const read = (slot ?? issuer).counts.read;
      // A slot that has not reported yet shows zero, and the jump from there to its stored counts is no throughput.
      const samples = (earlier.get(keyOf(issuer, slot)) ?? []).filter((old) => old.read > 0 && old.read <= read);
      const since = samples.find((old) => now - old.time <= WINDOW_MS) ?? samples.at(-1);
      const rate = since ? ((read - since.read) * 1000) / Math.max(now - since.time, 1000) : 0;
      series.set(keyOf(issuer, slot), [...samples.slice(1 - KEPT_SAMPLES), { time: now, read, rate }]);
    }
  }
}

/** Of one slot, or of the whole issuer. */
export function rate(issuer, slot) {
  return series.get(keyOf(issuer, slot))?.at(-1).rate ?? 0;
}

export function sparkline(issuer, slot) {
  const rates = (series.get(keyOf(issuer, slot)) ?? []).map((point) => point.rate);
  const top = Math.max(1, ...rates);
  const points = rates.map((value, index) => `${(60 * index) / (rates.length - 1)} ${15 - (14 * value) / top}`);
  const d = points.length > 1 ? `M${points.join("L")}` : "M0 15H60";
  return el("svg", { class: "spark", viewBox: "0 0 60 16", "aria-hidden": "true" }, el("path", { d }));
}
