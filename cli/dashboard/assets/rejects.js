// What an issuer set aside: by slot or run, searched, and a page at a time.

import { detail } from "./api.js";
import { el } from "./dom.js";
import { choice, search, toggle, valueOf } from "./inputs.js";
import { ago, hint, loaded, number, section, table } from "./widgets.js";

function rejectsTable(rejects) {
  const [hasSlots, hasRuns] = ["slot", "flowId"].map((name) => rejects.some((reject) => reject[name] != null));
  const kept = (cells) => cells.filter((_, column) => (column !== 1 || hasRuns) && (column !== 2 || hasSlots));
  const row = ({ time, flowId, slot, input, line, error, reason, text }) => {
    const whole = el("details", { "data-key": `${input} ${line}` }, el("summary", {}, error), el("pre", {}, reason));
    const where = line ? `${input} line ${number(line)}` : input;
    const texts = [where, error === reason ? error : whole, el("code", {}, text)];
    const wrapped = texts.map((content) => el("div", { class: "wrap" }, content));
    return { cells: kept([ago(time), flowId ?? "–", el("span", { class: "slot" }, slot ?? "–"), ...wrapped]) };
  };
  return table(kept(["Set aside", "Run", "Slot", "Input", "Error", "Text"]), rejects.map(row));
}

/** They start as those of the run `flowId` or of `slot`. The section is left out while the issuer has none at all. */
export function rejectsSection({ subject, flowId, slot, version }) {
  const ask = (fields) => detail("rejects", { ...subject, ...fields }, { version, costly: true });
  const any = ask({ search: "", skip: 0 });
  if (!any.data?.rejects.length && !any.error) return null;
  const key = `rejects of ${JSON.stringify(subject)}`;
  const scopes = flowId ? { own: "This run", all: "All runs" } : slot && { own: `Slot ${slot}`, all: "All slots" };
  const scope = scopes && valueOf(`${key} scope`, "own") === "own" ? { flowId, slot } : {};
  const filter = { ...scope, search: valueOf(`${key} search`).trim() };
  const pageKey = `${key} page of ${JSON.stringify(filter)}`;
  const page = ({ rejects, skipped, newer, older }) => {
    if (!rejects.length) return hint(filter.search ? "No reject matches." : `${scopes?.own ?? "This page"} has none.`);
    const range = `${number(skipped + 1)} to ${number(skipped + rejects.length)}, the latest first`;
    const turn = (skip, label) => skip != null && choice(pageKey, skip, label, { class: label.toLowerCase() });
    return [
      rejectsTable(rejects),
      el("div", { class: "pages" }, hint(range), turn(newer, "Newer"), turn(older, "Older")),
    ];
  };
  return section(
    "rejects",
    key,
    [el("h2", {}, "Rejects"), scopes && toggle(`${key} scope`, scopes), search(`${key} search`, "Search the rejects")],
    loaded(ask({ ...filter, skip: valueOf(pageKey, 0) }), page),
  );
}
