// A pipelet's arguments as a form, which gives the YAML to paste into its step.

import { detail } from "./api.js";
import { el } from "./dom.js";
import { copyable, field, valueOf } from "./inputs.js";
import { hint, notice, section } from "./widgets.js";

const PATTERNS = { integer: /^-?(0|[1-9]\d*)$/, number: /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/ };
const FORMS = { integer: "a whole number", number: "a number such as 1.5" };

/** YAML reads JSON, so a value in JSON stays what it is. These characters are raw in JSON, and YAML refuses or folds them. */
const escaped = (json) =>
  json.replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
const quoted = (text) => escaped(JSON.stringify(text));
const yamlKey = (name) =>
  /^[a-z_]\w*$/i.test(name) && !/^(y|n|yes|no|on|off|true|false|null)$/i.test(name) ? name : quoted(name);

/** `{yaml}` for what was typed, `{problem}`, or neither for a field that is left to its default. */
function read({ jsonType, isRequired, value, default: fallback }, typed) {
  if (jsonType === "boolean")
    return value != null || isRequired || typed !== Boolean(fallback) ? { yaml: String(typed) } : {};
  if (jsonType === "string" && (typed || value === '""')) return { yaml: quoted(typed) };
  const text = typed.trim();
  if (!text) return isRequired ? { problem: "is required" } : {};
  if (jsonType) return PATTERNS[jsonType].test(text) ? { yaml: text } : { problem: `is not ${FORMS[jsonType]}` };
  try {
    JSON.parse(text);
    return { yaml: escaped(text) };
  } catch {
    return /^[[{"]/.test(text) ? { problem: "is not valid JSON" } : { yaml: quoted(typed) };
  }
}

/** `{control, yaml, problem}`. */
function configField(argument, key) {
  const { jsonType, value, type } = argument;
  const given = value != null && value !== "null";
  const text = !given ? "" : jsonType === "string" ? String(JSON.parse(value)) : value;
  const initial = jsonType === "boolean" ? (given ? value === "true" : Boolean(argument.default)) : text;
  const fallback = argument.default;
  const placeholder = fallback == null ? null : typeof fallback === "string" ? fallback : JSON.stringify(fallback);
  const isLong = type === "code" || text.includes("\n");
  const shape = jsonType === "boolean" ? { type: "checkbox" } : { tag: isLong ? "textarea" : "input", placeholder };
  return { control: field(key, { ...shape, initial, name: argument.name }), ...read(argument, valueOf(key, initial)) };
}

/** A password is never typed here: the form takes the Secret that holds it. */
function secretField(argument, key, given) {
  const parts = ["name", "key"].map((part) => [part, `${key} ${part}`, given?.[part] ?? ""]);
  const control = parts.map(([part, key, initial]) =>
    field(key, { initial, name: `${argument.name}.${part}`, placeholder: `Secret's ${part}` }),
  );
  const [name, entry] = parts.map(([, key, initial]) => valueOf(key, initial).trim());
  if (name && entry) return { control, isSecret: true, yaml: `{name: ${quoted(name)}, key: ${quoted(entry)}}` };
  return { control, problem: (name || entry || argument.isRequired) && "needs a Secret's name and key" };
}

function form({ step, name, description, fields, secrets }, subject) {
  const rows = fields.map((argument) => {
    const key = JSON.stringify([subject, step, argument.name]);
    const secret = Object.hasOwn(secrets, argument.name) ? secrets[argument.name] : null;
    return { argument, ...(secret || argument.type === "password" ? secretField : configField)(argument, key, secret) };
  });
  const label = ({ argument: { name, display_label: title, help, isRequired }, control }) =>
    el(
      "label",
      {},
      el("b", {}, title ?? name, isRequired && " *"),
      el("span", {}, control),
      help && el("small", {}, help),
    );
  const block = (heading, wanted) => {
    const lines = rows
      .filter((row) => row.yaml && wanted(row))
      .map((row) => `  ${yamlKey(row.argument.name)}: ${row.yaml}`);
    return lines.length ? [`${heading}:`, ...lines] : [];
  };
  const yaml = [...block("config", (row) => !row.isSecret), ...block("secrets", (row) => row.isSecret)].join("\n");
  const problems = rows
    .filter((row) => row.problem)
    .map((row) => notice(`${row.argument.name} ${row.problem}.`, "Stalled"));
  const [advanced, usual] = [true, false].map((wanted) =>
    rows.filter((row) => Boolean(row.argument.advanced) === wanted),
  );
  const more = advanced.length > 0 && el("details", {}, el("summary", {}, "Advanced"), advanced.map(label));
  const result = problems.length
    ? problems
    : [hint(`Paste this under steps[${step}].pipelet:`), copyable(yaml || "config: {}")];
  return el(
    "div",
    { class: "pipelet", "data-key": step },
    el("div", {}, el("h3", {}, name), description && hint(description), usual.map(label), more),
    el("div", { class: "result" }, result),
  );
}

export function pipeletsSection({ subject, version }) {
  const forms = detail("pipelets", subject, { version, costly: true }).data?.filter(({ fields }) => fields.length);
  if (!forms?.length) return null;
  return section(
    "pipelets",
    JSON.stringify(subject),
    el("h2", {}, "Pipelets"),
    forms.map((one) => form(one, subject)),
  );
}
