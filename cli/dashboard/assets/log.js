// The end of a log. It follows the job, and holds still while someone reads it.

import { el } from "./dom.js";
import { hint, loaded, number } from "./widgets.js";

/** The text on the page, if the user has scrolled up in this log or selected some of it. */
function heldText(key) {
  const shown = document.querySelector(".log");
  if (shown?.dataset.key !== key) return null;
  const chosen = getSelection();
  const isSelected = !chosen.isCollapsed && shown.contains(chosen.anchorNode);
  // A reversed column has its end at 0.
  return shown.scrollTop < -2 || isSelected ? shown.textContent : null;
}

/** `key` tells it from other logs, so that each opens at its last line. */
export function logView(log, key) {
  return loaded(log, ({ text, lastLines }) => {
    const latest = text || "Nothing has been logged.";
    const shown = heldText(key) ?? latest;
    const notes = [
      lastLines && `These are the last ${number(lastLines)} lines; sluice logs has them all.`,
      shown !== latest && "Paused while you read: scroll to the end for newer lines.",
    ].filter(Boolean);
    return [
      el("div", { class: "log", "data-key": key, tabindex: 0, "aria-label": "Log" }, el("pre", {}, shown)),
      notes.length > 0 && hint(notes.join(" ")),
    ];
  });
}
