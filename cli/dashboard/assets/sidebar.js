// The list of Workflows, Issuers and schedules.

import { el } from "./dom.js";
import { shownPhase } from "./issuers.js";
import { link } from "./route.js";
import { elapsed, mark, plural } from "./widgets.js";

const MOST_SHOWN = 500;

function entry({ href, phase, name, detail, aside, current }) {
  return el(
    "a",
    { class: "entry", href, "aria-current": current && "true", title: name },
    mark(phase),
    el("span", { class: "name" }, name),
    el("span", { class: "aside" }, aside),
    el("span", { class: "detail" }, detail.filter(Boolean).join(" · ")),
  );
}

function section(title, objects, draw) {
  if (!objects.length) return [];
  const more = objects.length - MOST_SHOWN;
  return [
    el("h2", {}, title, el("span", {}, String(objects.length))),
    el(
      "div",
      { class: "entries" },
      objects.slice(0, MOST_SHOWN).map((object) => entry(draw(object))),
      more > 0 && el("p", { class: "hint" }, `${more} more; filter to find them.`),
    ),
  ];
}

export function sidebar(overview, at, filter) {
  const words = filter.toLowerCase().split(/\s+/);
  const matches = ({ namespace, name, phase }) =>
    words.every((word) => `${namespace}/${name} ${phase}`.toLowerCase().includes(word));
  const where = (object) => overview.allNamespaces && object.namespace;
  const here = (object, name) => object.namespace === at.namespace && object.name === name;
  const entries = [
    ...section("Workflows", overview.workflows.filter(matches), (workflow) => ({
      ...workflow,
      href: link({ namespace: workflow.namespace, workflow: workflow.name }),
      current: here(workflow, at.workflow),
      aside: workflow.progress,
      detail: [
        where(workflow),
        workflow.phase,
        workflow.warns && "warnings",
        workflow.started && `${elapsed(workflow.started)} ago`,
      ],
    })),
    ...section("Issuers", overview.issuers.filter(matches), (issuer) => ({
      ...issuer,
      href: link({ namespace: issuer.namespace, issuer: issuer.name }),
      current: here(issuer, at.issuer),
      phase: shownPhase(issuer),
      detail: [where(issuer), shownPhase(issuer), `${plural(issuer.counts.issued, "item")} issued`],
    })),
    ...section("Schedules", overview.cronWorkflows.filter(matches), (cron) => ({
      ...cron,
      href: link({ namespace: cron.namespace, schedule: cron.name }),
      current: here(cron, at.schedule),
      detail: [where(cron), cron.schedule, cron.phase === "Stalled" ? cron.message : cron.phase],
    })),
  ];
  return entries.length || !filter ? entries : [el("p", { class: "hint" }, "Nothing matches the filter.")];
}
