// A namespace's Issuers as a pipeline, and the figures of each slot.

import { el } from "./dom.js";
import { graph } from "./graph.js";
import { link } from "./route.js";
import { rate, sparkline } from "./throughput.js";
import { ago, badge, compact, facts, logView, mark, notice, number, plural, rejectsView, table } from "./widgets.js";

/** Past this many, only the selected Issuer's slots are listed. */
const MOST_SLOTS = 40;

const perSecond = (value) => `${value > 0 && value < 10 ? value.toFixed(1) : compact(value)}/s`;
const rejectsOf = (counts) => counts.rejected + counts.rejectedInputs;
const alarming = (count, text) => el("span", { class: count > 0 && "alarming" }, text);

function issuerNode(issuer, at) {
  const current = issuer.name === at.issuer;
  const href = link({ namespace: at.namespace, workflow: at.workflow, issuer: current ? null : issuer.name });
  const { name, counts, phase } = issuer;
  const flow = `${issuer.reads} → ${issuer.writes}`;
  const element = el(
    "a",
    { class: "node", href, title: flow, "data-issuer": name, "data-phase": phase, "aria-current": current && "true" },
    el(
      "div",
      { class: "head" },
      mark(phase),
      el("b", {}, issuer.name),
      el("small", {}, issuer.slots.length > 1 && `${plural(issuer.slots.length, "slot")} · `, perSecond(rate(issuer))),
    ),
    el("div", { class: "line" }, flow),
    facts({
      Backlog: compact(issuer.backlog),
      Issued: compact(counts.issued),
      Duplicates: compact(counts.duplicates),
      Rejects: alarming(rejectsOf(counts), compact(rejectsOf(counts))),
    }),
  );
  return { id: issuer.name, element };
}

function slotRow(issuer, slot, at) {
  const href = link({ namespace: at.namespace, workflow: at.workflow, issuer: issuer.name, slot: slot.slot });
  const othersStalled = issuer.slots.some((other) => other.stalled);
  const phase = slot.stalled ? "Stalled" : slot.waiting ? "Waiting" : othersStalled ? "Running" : issuer.phase;
  return {
    selected: issuer.name === at.issuer && slot.slot === at.slot,
    cells: [
      el("a", { class: "with-mark", href, title: slot.stalled ?? slot.waiting }, mark(phase), issuer.name),
      slot.slot || "–",
      number(slot.backlog),
      el("span", { class: "with-mark" }, perSecond(rate(issuer, slot)), sparkline(issuer, slot)),
      number(slot.counts.read),
      number(slot.counts.issued),
      number(slot.counts.duplicates),
      alarming(rejectsOf(slot.counts), number(rejectsOf(slot.counts))),
      ago(slot.lastCommit),
    ],
  };
}

/** Each issuer after those that feed it. */
function inFlowOrder(issuers) {
  const [byName, met, ordered] = [new Map(issuers.map((issuer) => [issuer.name, issuer])), new Set(), []];
  const visit = (issuer) => {
    if (met.has(issuer)) return;
    met.add(issuer);
    issuer.upstream.forEach((name) => visit(byName.get(name)));
    ordered.push(issuer);
  };
  issuers.forEach(visit);
  return ordered;
}

export function pipelineView(issuers, at) {
  if (!issuers.length) return null;
  const edges = issuers.flatMap((issuer) =>
    issuer.upstream.map((from) => ({ from, to: issuer.name, class: rate(issuer) > 0 ? "flowing" : "followed" })),
  );
  const few = issuers.flatMap((issuer) => issuer.slots).length <= MOST_SLOTS;
  const rows = inFlowOrder(issuers)
    .filter((issuer) => few || issuer.name === at.issuer)
    .flatMap((issuer) => issuer.slots.map((slot) => slotRow(issuer, slot, at)));
  const figures = ["Backlog#", "Throughput#", "Read#", "Issued#", "Duplicates#", "Rejects#", "Last commit#"];
  const headings = ["Issuer", "Slot", ...figures];
  return el(
    "section",
    { id: "pipeline", "data-key": `pipeline ${at.namespace}` },
    el("header", {}, el("h2", {}, "Issuers"), facts({ Namespace: at.namespace })),
    issuers.map((issuer) => issuer.phase === "Stalled" && notice(`${issuer.name}: ${issuer.message}`, "Stalled")),
    graph(issuers.map((issuer) => issuerNode(issuer, at)), edges, { width: 272, height: 104, spacing: 48 }),
    rows.length ? table(headings, rows) : !few && el("p", { class: "hint" }, "Select an issuer to see its slots."),
  );
}

export function slotView({ issuer, at, log, rejects }) {
  const slot = issuer.slots.find((slot) => slot.slot === at.slot);
  const counts = (slot ?? issuer).counts;
  return el(
    "section",
    { id: "slot", "data-key": `slot ${issuer.name}` },
    el(
      "header",
      {},
      el("h2", {}, issuer.name, at.slot && `, slot ${at.slot}`),
      badge(issuer.phase),
      facts({
        Inputs: number(counts.inputs),
        Filtered: number(counts.filtered),
        Merged: number(counts.merged),
        Batches: number(counts.batches),
        "In partial batches": slot && number(slot.openItems),
      }),
    ),
    notice(slot?.stalled, "Stalled"),
    notice(slot?.waiting, "Waiting"),
    logView(log, link(at)),
    rejectsView(rejects),
  );
}
