// What the user has typed or chosen that is not in the address: searches, pages and forms.

import { el } from "./dom.js";

const values = new Map();

export const valueOf = (key, fallback = "") => values.get(key) ?? fallback;

/** A field whose text is kept under `key`. */
export function field(key, { tag = "input", initial, ...attributes } = {}) {
  const value = valueOf(key, initial);
  const content = attributes.type === "checkbox" ? { checked: value ? "" : null } : { value };
  return el(tag, { ...attributes, ...content, "data-key": key });
}

export const search = (key, label) => field(key, { type: "search", placeholder: label, "aria-label": label });

/** A button that puts `value` under `key`. */
export function choice(key, value, label, attributes = {}) {
  return el("button", { type: "button", "data-sets": key, value, ...attributes }, label);
}

/** Buttons of which one is pressed. `options` maps each value to its label, and the first is the default. */
export function toggle(key, options) {
  const chosen = valueOf(key, Object.keys(options)[0]);
  const one = ([value, label]) => choice(key, value, label, { "aria-pressed": String(value === chosen) });
  return el("span", { class: "toggle" }, Object.entries(options).map(one));
}

/** Text to paste elsewhere, with a button that copies it. */
export const copyable = (text) =>
  el("div", { class: "copyable" }, el("pre", {}, text), el("button", { type: "button", "data-copies": "" }, "Copy"));

export function listenToInputs(root, draw) {
  root.addEventListener("input", ({ target }) => {
    if (!target.dataset.key) return;
    values.set(target.dataset.key, target.type === "checkbox" ? target.checked : target.value);
    draw();
  });
  root.addEventListener("click", ({ target }) => {
    if ("copies" in target.dataset) {
      getSelection().selectAllChildren(target.previousSibling);
      navigator.clipboard?.writeText(target.previousSibling.textContent).catch(() => {});
    } else if (target.dataset.sets) {
      values.set(target.dataset.sets, target.value);
      draw();
    }
  });
}
