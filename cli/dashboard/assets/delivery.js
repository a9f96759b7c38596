// The files in an issuer's output folder, and the first items of one of them.

import { detail } from "./api.js";
import { el } from "./dom.js";
import { link } from "./route.js";
import { ago, bytes, facts, hint, loaded, notice, number, plural, section, table } from "./widgets.js";

function sampleView(items, file) {
  const names = [...new Set(items.flatMap((fields) => fields.map(([name]) => name)))];
  const row = (fields) => {
    const values = new Map(fields);
    return { cells: names.map((name) => el("span", { class: "cell", title: values.get(name) }, values.get(name))) };
  };
  // A space keeps a name that ends in # from heading a column of numbers.
  const headings = names.map((name) => `${name} `);
  return items.length ? [hint(`The start of ${file}`), table(headings, items.map(row))] : hint(`${file} has no items.`);
}

/** Only the manifest says that a run's files are all there. */
function manifestNotice({ expectsManifest, manifest }, flowId) {
  if (!manifest) return expectsManifest && notice("There is no manifest, so this delivery is not whole.", "Stalled");
  if (manifest.flowId !== flowId) return notice(`The manifest is of another run, ${manifest.flowId}.`, "Stalled");
  const listed = `This run's manifest lists ${plural(manifest.items, "item")} in ${plural(manifest.files.length, "file")}.`;
  return manifest.complete
    ? notice(listed, "Succeeded")
    : notice(`${listed} The run may have missed items.`, "Stalled");
}

function filesView({ files, count, isCut, manifest }, subject, at) {
  if (!files.length) return hint("It has no file now. A batch that its reader has taken is gone.");
  const listed = new Map(manifest?.files.map(({ name, items }) => [name, number(items)]));
  const chosen = at.file ?? (files.find(({ name }) => listed.has(name)) ?? files[0]).name;
  const rows = files.map(({ name, bytes: size, modified }) => ({
    selected: name === chosen,
    cells: [
      el("a", { href: link({ ...at, file: name }) }, name),
      bytes(size),
      ago(modified),
      ...(manifest ? [listed.get(name) ?? "not listed"] : []),
    ],
  }));
  const sample = detail(
    "sample",
    { ...subject, file: chosen },
    { version: files.find(({ name }) => name === chosen)?.modified },
  );
  return [
    el(
      "div",
      { class: "files" },
      table(["File", "Size#", "Written#", ...(manifest ? ["Items in the manifest#"] : [])], rows),
    ),
    count > files.length &&
      hint(`These are the latest ${files.length} of ${isCut ? "the first " : ""}${number(count)}.`),
    el(
      "div",
      { id: "sample" },
      loaded(sample, (items) => sampleView(items, chosen)),
    ),
  ];
}

export function deliverySection({ subject, at, flowId, version }) {
  const delivery = detail("delivery", subject, { version, costly: true });
  if (delivery.data === null) return null;
  const { url, count, bytes: size, isCut } = delivery.data ?? {};
  const over = isCut ? "over " : "";
  const figures = facts({ Files: count && over + number(count), Size: count && over + bytes(size) });
  return section(
    "delivery",
    JSON.stringify(subject),
    [el("h2", {}, "Output folder"), el("code", { class: "wrap" }, url), figures],
    loaded(delivery, (folder) => [manifestNotice(folder, flowId), filesView(folder, subject, at)]),
  );
}
