// Fetches what the selection needs, draws it, and does so again every moment while the page is visible.

import { el, show } from "./dom.js";
import { pipelineView, slotView } from "./issuers.js";
import { likeliestPart, partAt } from "./parts.js";
import { link, query, selection } from "./route.js";
import { sidebar } from "./sidebar.js";
import { taskView } from "./task.js";
import { sample } from "./throughput.js";
import { notice } from "./widgets.js";
import { workflowView } from "./workflow.js";

const REFRESH_MS = 1500;
// Logs and records come from the bucket, where each request costs money.
const STORAGE_REFRESH_MS = 4000;

const [list, main, place, filter] = ["list", "main", "place", "filter"].map((id) => document.getElementById(id));
let overview, workflow, at, unreachable, timer;
let round = 0;
let details = new Map();

/** The reply, or `{error}`. */
async function ask(path, fields = {}) {
  try {
    return await (await fetch(`api/${path}?${query(fields)}`)).json();
  } catch {
    return { error: "The connection to sluice ui is lost. This is the last that it said." };
  }
}

/** The last reply to a question that storage answers. It is asked in the background, so the graph never waits. */
function detail(used, path, fields) {
  const key = `${path}?${query(fields)}`;
  const entry = details.get(key) ?? { due: 0 };
  used.set(key, entry);
  if (performance.now() >= entry.due) {
    entry.due = Infinity;
    ask(path, fields).then((reply) => {
      Object.assign(entry, { reply, due: performance.now() + STORAGE_REFRESH_MS });
      draw();
    });
  }
  return entry.reply;
}

function taskSection(used) {
  const task = workflow?.tasks?.find((task) => task.name === at.task);
  if (!task) return null;
  const part = Number(at.part ?? likeliestPart(task));
  const subject = { namespace: at.namespace, name: at.workflow, task: task.name };
  const attempts = task.attempts && detail(used, "attempts", { ...subject, part });
  const attempt = at.attempt ? Number(at.attempt) : attempts?.at?.(-1)?.attempt;
  const log = attempt && detail(used, "log", { ...subject, part, attempt });
  const rejects = (task.counts?.rejected || task.counts?.rejectedInputs) && detail(used, "rejects", subject);
  return taskView({ task, at: { ...at, part, attempt }, attempts, log, rejects });
}

function issuerSections(used) {
  const issuers = overview.issuers.filter((issuer) => issuer.namespace === at.namespace);
  const issuer = issuers.find((issuer) => issuer.name === at.issuer);
  if (!issuer) return [pipelineView(issuers, at)];
  const chosen = { ...at, slot: at.slot ?? (issuer.slots.find((slot) => slot.stalled) ?? issuer.slots[0])?.slot };
  const subject = { namespace: at.namespace, name: issuer.name };
  const log = overview.hasPods && detail(used, "log", { ...subject, slot: chosen.slot });
  const rejects = (issuer.counts.rejected || issuer.counts.rejectedInputs) && detail(used, "rejects", subject);
  return [pipelineView(issuers, chosen), slotView({ issuer, at: chosen, log, rejects })];
}

function draw() {
  const problem = unreachable ?? overview?.problem;
  show(place, [el("i", { "data-phase": problem ? "Failed" : "Succeeded" }), el("span", {}, overview?.place)]);
  if (!overview) return show(main, [notice(problem, "Failed")]);
  const used = new Map();
  const sections = [workflow && workflowView(workflow, at), taskSection(used), ...issuerSections(used)];
  details = used;
  const empty = el(
    "div",
    { class: "empty" },
    el("h1", {}, "Nothing runs here yet"),
    el("p", {}, `Workflows and Issuers in ${overview.place} appear as soon as they exist.`),
  );
  show(list, sidebar(overview, at, filter.value));
  show(main, [el("div", {}, notice(problem, "Failed")), ...(sections.some(Boolean) ? sections : [empty])]);
  document.title = [at.workflow ?? at.issuer, "Sluice"].filter(Boolean).join(" · ");
}

/** With nothing selected, the newest Workflow is, or else the first pipeline. */
function select({ workflows: [newest], issuers: [first] }) {
  const chosen = selection();
  if (chosen.namespace) return chosen;
  if (newest) history.replaceState(null, "", link({ namespace: newest.namespace, workflow: newest.name }));
  return newest ? selection() : { namespace: first?.namespace };
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++round;
  const all = await ask("overview");
  const chosen = all.error ? null : select(all);
  const one = chosen?.workflow && (await ask("workflow", { namespace: chosen.namespace, name: chosen.workflow }));
  if (mine !== round) return;
  unreachable = all.error;
  if (!unreachable) {
    [overview, at, workflow] = [all, chosen, one];
    sample(overview.issuers);
  }
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
  draw();
}

function choosePart(part) {
  if (part != null) location.hash = link({ ...at, part, attempt: null });
}

main.addEventListener("click", (click) => {
  const map = click.target.closest("#parts");
  if (map) choosePart(partAt(map, click));
});
main.addEventListener("change", ({ target }) => {
  if (target.id === "part" && target.value && target.checkValidity()) choosePart(target.valueAsNumber);
});
filter.addEventListener("input", draw);
window.addEventListener("resize", draw);
window.addEventListener("hashchange", async () => {
  await refresh();
  document.querySelector("#task, #slot")?.scrollIntoView({ block: "nearest" });
});
document.addEventListener("visibilitychange", refresh);
refresh();
