// What became of an issuer's items, as figures that add up.

import { capital, facts, number } from "./widgets.js";

export const figureOf = (figures, wanted) => figures.find(({ label }) => label === wanted)?.count;

/** `more` are further facts about the same issuer. */
export function countsView(figures, more = {}) {
  const counted = Object.fromEntries(figures.map(({ label, count }) => [capital(label), number(count)]));
  const view = facts({ ...counted, ...more });
  view.classList.add("counts");
  return figures.length > 0 && view;
}
