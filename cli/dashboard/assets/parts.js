// A task's parts, as a bar and as a map. Both cost a few elements however many parts there are.

import { el } from "./dom.js";

/** The first and last number of each range in text such as `0-4,7`. */
function ranges(text = "") {
  return text
    .split(",")
    .filter(Boolean)
    .map((range) => range.split("-").map(Number))
    .map(([first, last = first]) => [first, last]);
}

export const countOf = (text) => ranges(text).reduce((sum, [first, last]) => sum + last - first + 1, 0);
export const includes = (text, part) => ranges(text).some(([first, last]) => first <= part && part <= last);

/** The phase of each part. */
export function partPhases(task) {
  const phases = new Array(task.parts ?? 0).fill("Succeeded");
  for (const { parts, phase } of task.groups) {
    for (const [first, last] of ranges(parts)) phases.fill(phase, first, last + 1);
  }
  return phases;
}

/** The part that someone who opens the task most likely wants to see. */
export function likeliestPart(task) {
  // An issuer task's checks are those of its last part.
  const usual = task.kind === "issuer" && task.phase === "Succeeded" ? task.parts - 1 : 0;
  return ranges(task.groups.find((group) => group.phase !== "Pending")?.parts)[0]?.[0] ?? usual;
}

/** How many parts stand how, as `{phase, label, count}`. */
export function tally(task) {
  const others = task.groups.map((group) => ({ ...group, count: countOf(group.parts) }));
  return [{ phase: "Succeeded", label: "succeeded", count: task.succeeded }, ...others].filter(({ count }) => count);
}

export function partsBar(task) {
  const share = ({ phase, count }) =>
    phase !== "Pending" && el("i", { "data-phase": phase, style: { width: `${(100 * count) / task.parts}%` } });
  return el("div", { class: "bar" }, tally(task).map(share));
}

export function partsMap(phases, chosen) {
  const step = phases.length > 2000 ? 5 : phases.length > 200 ? 10 : 20;
  const columns = Math.min(phases.length, 1000 / step);
  const side = step * 0.8;
  const square = (part) => `M${(part % columns) * step} ${Math.floor(part / columns) * step}h${side}v${side}h-${side}z`;
  const [width, height] = [columns * step, Math.ceil(phases.length / columns) * step];
  const byPhase = Map.groupBy(phases.keys(), (part) => phases[part]);
  return el(
    "svg",
    { id: "parts", width, viewBox: `0 0 ${width} ${height}`, "data-step": step, "data-count": phases.length },
    [...byPhase].map(([phase, parts]) => el("path", { "data-phase": phase, d: parts.map(square).join("") })),
    el("path", { class: "chosen", d: square(chosen) }),
  );
}

/** The part under a click on the map, if there is one. */
export function partAt(map, click) {
  const { left, top, width } = map.getBoundingClientRect();
  const columns = map.viewBox.baseVal.width / map.dataset.step;
  const cell = (offset) => Math.floor((offset * columns) / width);
  const part = cell(click.clientY - top) * columns + cell(click.clientX - left);
  return part < map.dataset.count ? part : null;
}
