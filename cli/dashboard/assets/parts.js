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

/** The phase of each part. */
export function partPhases(task) {
  const phases = new Array(task.parts ?? 0).fill("Succeeded");
  const fill = (text, phase) => ranges(text).forEach(([first, last]) => phases.fill(phase, first, last + 1));
  task.queued?.forEach((queued) => fill(queued.parts, queued.notBefore ? "Waiting" : "Pending"));
  fill(task.failed, "Failed");
  task.running?.forEach((attempt) => (phases[attempt.part] = "Running"));
  return phases;
}

/** The part that someone who opens the task most likely wants to see. */
export function likeliestPart(task) {
  return ranges(task.failed)[0]?.[0] ?? task.running?.[0]?.part ?? 0;
}

export function partsBar(task) {
  const failed = ranges(task.failed).reduce((sum, [first, last]) => sum + last - first + 1, 0);
  const shares = { Succeeded: task.succeeded, Failed: failed, Running: task.running?.length };
  const share = ([phase, count]) =>
    count > 0 && el("i", { "data-phase": phase, style: { width: `${(100 * count) / task.parts}%` } });
  return el("div", { class: "bar" }, Object.entries(shares).map(share));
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
