// The page changes nothing. It shows the command for each action, ready to paste into a shell.

import { el } from "./dom.js";
import { copyable } from "./inputs.js";
import { includes } from "./parts.js";

const CLUSTER_ONLY = ["cancel", "resume", "submit", "suspend"];

let flags, onCluster;

export function setPlace(overview) {
  [flags, onCluster] = [overview.flags, overview.hasPods];
}

const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** Null where the command does not apply to a local run. */
export function command(label, words, namespace) {
  const clusterOnly = CLUSTER_ONLY.includes(words[0]);
  if (clusterOnly && !onCluster) return null;
  const where = [...(namespace ? ["-n", namespace] : []), ...flags.place, ...(clusterOnly ? [] : flags.endpoint)];
  const line = ["sluice", ...words, ...where].map(quoted).join(" ");
  return el("div", { class: "command", "data-command": words[0] }, el("span", {}, label), copyable(line));
}

/** `actions` are `[label, ...words]`, or false. They are folded away unless `open`. */
function commands({ namespace }, actions, open) {
  const all = actions.filter(Boolean).map(([label, ...words]) => command(label, words, namespace));
  if (!all.some(Boolean)) return null;
  const attributes = { class: "commands", "data-key": Boolean(open), open: open ? "" : null };
  return el("details", attributes, el("summary", {}, "Commands"), all);
}

const pausing = (phase, object) =>
  phase === "Suspended" ? ["Resume", "resume", object] : ["Suspend", "suspend", object];

export function workflowCommands(workflow) {
  const [object, { phase }] = [`swf/${workflow.name}`, workflow];
  const isOver = ["Succeeded", "Failed", "Cancelled", "Stopped"].includes(phase);
  const actions = [
    isOver && phase !== "Succeeded" && ["Rerun what did not succeed", "retry", object],
    !isOver && ["Cancel", "cancel", object],
    !isOver && pausing(phase, object),
    ["History", "history", object],
  ];
  return commands(workflow, actions, ["Stopped", "Suspended", "Cancelled"].includes(phase));
}

export function taskCommands(workflow, task, part) {
  const object = `swf/${workflow.name}`;
  const isIssuer = task.kind === "issuer";
  const chosen = task.parts > 1 && !isIssuer ? `${task.name}.${part}` : task.name;
  const canAccept = isIssuer ? task.acceptable : includes(task.acceptable, part);
  const hasEnded = ["Succeeded", "Failed", "Cancelled"].includes(task.phase);
  const actions = [
    canAccept && ["Overrule the failed check", "accept", object, chosen],
    hasEnded && task.inSpec && ["Rerun this task and all after it", "retry", object, "--from-task", task.name],
    ["Whole log", "logs", object, task.parts > 1 ? `${task.name}.${part}` : task.name],
    ["Items", "items", object, chosen],
    isIssuer && ["Rejects", "rejects", "list", object, task.name],
  ];
  return task.attempts > 0 && commands(workflow, actions, canAccept);
}

export function issuerCommands(issuer) {
  const object = `sis/${issuer.name}`;
  const isInDoubt = issuer.slots.some((slot) => slot.stalled?.includes("sluice publish"));
  const actions = [
    isInDoubt && ["Send the batch in doubt again", "publish", object, "--again"],
    isInDoubt && ["Go on without it", "publish", object, "--skip"],
    pausing(issuer.phase, object),
    issuer.counts.rejected > 0 && ["Read the rejects again", "rejects", "replay", object],
    ["Items", "items", object],
  ];
  return commands(issuer, actions, isInDoubt || issuer.phase === "Suspended");
}

export function scheduleCommands(cron) {
  const object = `scwf/${cron.name}`;
  const actions = [
    ["Run now", "submit", "--from", object],
    pausing(cron.phase, object),
    ["History", "history", object],
  ];
  return commands(cron, actions, cron.phase === "Suspended");
}
