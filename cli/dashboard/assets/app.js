// Fetches what the selection needs, draws it, and does so again every moment while the page is visible.

import { ask, detail, drawWithDetails } from "./api.js";
import { command, setPlace } from "./commands.js";
import { el, show } from "./dom.js";
import { listenToInputs } from "./inputs.js";
import { issuerSections } from "./issuers.js";
import { partAt } from "./parts.js";
import { link, pin, selection } from "./route.js";
import { scheduleSections } from "./schedule.js";
import { sidebar } from "./sidebar.js";
import { sample } from "./throughput.js";
import { notice, stopClocks } from "./widgets.js";
import { workflowSections } from "./workflow.js";

const REFRESH_MS = 1500;
// A process that is suspended takes the connection and never answers. One that is only slow is still waited for.
const STALE_AFTER_MS = 5000;

const [list, main, place, filter] = ["list", "main", "place", "filter"].map((id) => document.getElementById(id));
/** The last full answer, and the selection that it is for. */
let overview, workflow, at, answeredAt;
let lost, timer;
let round = 0;
/** A click's result is brought into view as it loads, until the user scrolls. */
let revealing = false;

function emptyView() {
  const others = detail("elsewhere", {}, { live: true }).data ?? [];
  return el(
    "div",
    { class: "empty" },
    el("h1", {}, others.length ? "Nothing runs in this namespace" : "Nothing runs here yet"),
    el("p", {}, `Workflows and Issuers in ${overview.place} appear as soon as they exist.`),
    others.length > 0 && [el("p", {}, `There are some in ${others.join(", ")}.`), command("See all", ["ui", "-A"])],
  );
}

function staleNotice() {
  const since = answeredAt && ` This page is stale: it shows ${new Date(answeredAt).toLocaleTimeString()}.`;
  if (lost) return `The connection to sluice ui is lost.${since ?? ""}`;
  return overview?.problem && `${overview.problem}. This page may be stale.`;
}

function drawPage() {
  const stale = staleNotice();
  stopClocks(lost ? answeredAt : null);
  document.body.toggleAttribute("data-stale", Boolean(stale));
  show(place, [el("i", { "data-phase": stale ? "Failed" : "Succeeded" }), el("span", {}, overview?.place)]);
  const banner = el("div", { id: "stale", role: "alert" }, notice(stale, "Failed"));
  if (!overview) return show(main, [banner]);
  const sections = [
    workflow && workflowSections(workflow, at, overview.cronWorkflows),
    at.schedule && scheduleSections(overview, at),
    !at.schedule && issuerSections(overview, at),
  ]
    .flat()
    .filter(Boolean);
  show(list, sidebar(overview, at, filter.value));
  show(main, [banner, ...(sections.length ? sections : [emptyView()])]);
  document.title = [at.workflow ?? at.schedule ?? at.issuer, "Sluice"].filter(Boolean).join(" · ");
  if (revealing) reveal();
}

function reveal() {
  const chosen = main.querySelector(at.file ? "#sample" : at.issuer ? "#slot" : "#task");
  const log = chosen?.querySelector(".log");
  (log ?? chosen?.firstChild)?.scrollIntoView({ block: "nearest" });
  if (chosen && !main.querySelector(".loading")) revealing = false;
}

const draw = () => drawWithDetails(drawPage);

/** With nothing selected, the newest Workflow is, or else the first pipeline or schedule. */
function select({ workflows: [newest], issuers: [issuer], cronWorkflows: [cron] }) {
  const chosen = selection();
  if (chosen.namespace) return chosen;
  if (newest) return pin(chosen, { namespace: newest.namespace, workflow: newest.name });
  return issuer ? { namespace: issuer.namespace } : { namespace: cron?.namespace, schedule: cron?.name };
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++round;
  timer = setTimeout(() => {
    lost = true;
    draw();
  }, STALE_AFTER_MS);
  const all = await ask("overview");
  const { namespace, workflow: name } = all.data ? select(all.data) : {};
  const one = name && (await ask("workflow", { namespace, kind: "swf", name }));
  if (mine !== round) return;
  clearTimeout(timer);
  lost = !all.data || one?.lost;
  if (!lost) {
    [overview, workflow, at, answeredAt] = [all.data, one, select(all.data), Date.now()];
    setPlace(overview);
    sample(overview.issuers);
  }
  if (!document.hidden) timer = setTimeout(refresh, REFRESH_MS);
  draw();
}

function choosePart(part) {
  if (part != null) location.hash = link({ ...at, part, attempt: null, job: null });
}

main.addEventListener("click", (click) => {
  const map = click.target.closest("#parts");
  if (map) choosePart(partAt(map, click));
  if (map || click.target.closest("a[href]")) revealing = true;
});
main.addEventListener("input", ({ target }) => {
  if (target.id === "part" && target.value && target.checkValidity()) choosePart(target.valueAsNumber);
});
for (const kind of ["wheel", "touchmove", "keydown"]) window.addEventListener(kind, () => (revealing = false));
list.addEventListener("click", () => main.scrollTo(0, 0));
listenToInputs(main, draw);
filter.addEventListener("input", draw);
window.addEventListener("resize", draw);
window.addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
