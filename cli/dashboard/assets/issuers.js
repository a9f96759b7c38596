// A namespace's Issuers as a pipeline, and the figures of each slot.

import { detail } from "./api.js";
import { issuerCommands } from "./commands.js";
import { countsView } from "./counts.js";
import { deliverySection } from "./delivery.js";
import { el } from "./dom.js";
import { graph } from "./graph.js";
import { logView } from "./log.js";
import { pipeletsSection } from "./pipelets.js";
import { rejectsSection } from "./rejects.js";
import { link, pin, subjectOf } from "./route.js";
import { rate, sparkline } from "./throughput.js";
import { ago, badge, compact, facts, hint, mark, notice, number, plural, section, table } from "./widgets.js";

/** Past this many, only the selected Issuer's slots are listed. */
const MOST_SLOTS = 40;

const perSecond = (value) => (value == null ? "–" : `${value > 0 && value < 10 ? value.toFixed(1) : compact(value)}/s`);
const rejectsOf = (counts) => counts.rejected + counts.rejectedInputs;
const alarming = (count, text) => el("span", { class: count > 0 && "alarming" }, text);

/** An Issuer runs while a slot waits for its store, and must not look well then. */
export const shownPhase = ({ phase, warning }) => (phase === "Running" && warning ? "Waiting" : phase);

/** Why it does not simply run. */
const reasonOf = ({ phase, warning, message }) => (phase === "Running" ? warning : phase !== "Succeeded" && message);

function issuerNode(issuer, at) {
  const current = issuer.name === at.issuer;
  const href = link({ namespace: at.namespace, workflow: at.workflow, issuer: current ? null : issuer.name });
  const [{ name, counts }, phase, reason] = [issuer, shownPhase(issuer), reasonOf(issuer)];
  const flow = `${issuer.reads} → ${issuer.writes}`;
  const element = el(
    "a",
    {
      class: "node",
      href,
      title: reason || flow,
      "data-issuer": name,
      "data-phase": phase,
      "aria-current": current && "true",
    },
    el(
      "div",
      { class: "head" },
      mark(phase),
      el("b", {}, issuer.name),
      el("small", {}, issuer.slots.length > 1 && `${plural(issuer.slots.length, "slot")} · `, perSecond(rate(issuer))),
    ),
    el("div", { class: reason ? "line reason" : "line" }, reason || flow),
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
  return {
    selected: issuer.name === at.issuer && slot.slot === at.slot,
    cells: [
      el("a", { class: "with-mark", href, title: slot.stalled ?? slot.waiting }, mark(slot.phase), issuer.name),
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

function pipelineView(issuers, at) {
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
  const troubled = issuers.filter((issuer) => ["Stalled", "Waiting"].includes(shownPhase(issuer)));
  return section(
    "pipeline",
    at.namespace,
    [el("h2", {}, "Issuers"), facts({ Namespace: at.namespace })],
    troubled.map((issuer) => notice(`${issuer.name}: ${reasonOf(issuer)}`, shownPhase(issuer))),
    graph(
      issuers.map((issuer) => issuerNode(issuer, at)),
      edges,
      { width: 272, height: 104, spacing: 48 },
    ),
    rows.length ? table(headings, rows) : !few && hint("Select an issuer to see its slots."),
  );
}

function slotSections(issuer, at, hasPods) {
  const subject = subjectOf(at, "sis", issuer.name);
  const slot = issuer.slots.find((slot) => slot.slot === at.slot);
  const names = issuer.slots.map((slot) => slot.slot).filter(Boolean);
  const missing = `${issuer.name} has no slot “${at.slot}”. ${names.length ? `It has ${names.join(", ")}.` : ""}`;
  const { counts, figures, phase } = slot ?? issuer;
  const more = {
    Inputs: number(counts.inputs),
    Batches: number(counts.batches),
    "In partial batches": slot && number(slot.openItems),
  };
  const log = hasPods && slot && detail("log", { ...subject, slot: at.slot }, { live: true });
  const stored = { subject, at, slot: slot?.slot || null, version: JSON.stringify([issuer.phase, issuer.counts]) };
  return [
    section(
      "slot",
      issuer.name,
      [el("h2", {}, issuer.name, slot?.slot && `, slot ${slot.slot}`), badge(phase)],
      at.slot && !slot && notice(missing, "Stalled"),
      notice(
        slot?.stalled ?? (phase === "Waiting" ? slot.waiting : reasonOf({ ...issuer, phase, warning: null })),
        phase,
      ),
      countsView(figures, more),
      log && logView(log, link({ ...subject, slot: at.slot })),
      issuerCommands(issuer),
    ),
    deliverySection(stored),
    rejectsSection(stored),
    pipeletsSection(stored),
  ];
}

export function issuerSections(overview, at) {
  const issuers = overview.issuers.filter((issuer) => issuer.namespace === at.namespace);
  const issuer = issuers.find((issuer) => issuer.name === at.issuer);
  const likeliest = issuer && (issuer.slots.find((slot) => slot.stalled ?? slot.waiting) ?? issuer.slots[0]);
  if (likeliest && at.slot == null) pin(at, { slot: likeliest.slot });
  const missing = at.issuer && notice(`sis/${at.issuer} is not in ${overview.place}.`, "Stalled");
  return [pipelineView(issuers, at), issuer ? slotSections(issuer, at, overview.hasPods) : missing].flat();
}
