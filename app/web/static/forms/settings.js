// Controls for the API's settings. A setting is `{name, label, element, control, read}`.
// `read` gives undefined for a control that was left empty, so that the API's default applies.

import { el } from "../dom.js";
import { words } from "../format.js";
import { field, select } from "./field.js";
import { alternatives } from "./schema.js";

const LABELS = {
  label: "Outcome",
  case: "Case value",
  control: "Control value",
  categorical: "Categorical covariates",
  pcs: "Ancestry PCs",
  causal: "Causal variants",
};

export function setting(name, schema, { control, read }, label = LABELS[name] ?? words(name)) {
  return { name, label, control, read, element: field(label, control, schema.description) };
}

/** The settings of a request's schema, but for those in `skip`. `special(name)` may give a control of its own. */
export function settingsOf(request, skip, special = () => null) {
  return Object.entries(request.properties)
    .filter(([name]) => !skip.includes(name))
    .map(([name, schema]) => setting(name, schema, special(name) ?? controlFor(schema)));
}

export function valuesOf(settings) {
  return Object.fromEntries(settings.map((it) => [it.name, it.read()]).filter(([, value]) => value !== undefined));
}

/** Those named in `main` in that order, and the rest folded away. */
export function arranged(settings, main, restTitle = "More settings") {
  const grid = (some) =>
    el(
      "div",
      { class: "fields" },
      some.map((it) => it.element),
    );
  const first = main.flatMap((name) => settings.filter((it) => it.name === name));
  const rest = settings.filter((it) => !first.includes(it));
  return [grid(first), rest.length > 0 && el("details", {}, el("summary", {}, restTitle), grid(rest))];
}

export function controlFor(schema, usual = schema.default) {
  const forms = alternatives(schema);
  const choices = forms.map((form) => form.enum ?? (form.type === "boolean" ? [true, false] : null));
  if (choices.every(Boolean)) return choice(choices.flat(), usual);
  const control = el("input", { type: "text", placeholder: spelled(usual), spellcheck: "false" });
  return { control, read: () => (control.value.trim() ? parsed(control.value.trim(), forms) : undefined) };
}

function choice(values, usual) {
  const unset = spelled(usual) ? `Default (${spelled(usual)})` : "Default";
  const control = select([["", unset], ...values.map((value, index) => [index, spelled(value)])]);
  return { control, read: () => (control.value ? values[control.value] : undefined) };
}

function spelled(value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value) && value.every((item) => typeof item !== "object")) return value.join(", ");
  return typeof value === "object" && value ? JSON.stringify(value) : String(value ?? "");
}

/** What is not understood stays text, and the API says what is wrong with it. */
function parsed(text, forms) {
  if (forms.every((form) => form.type === "string")) return text;
  const list = forms.find((form) => form.type === "array");
  if (list && !text.startsWith("[") && (forms.length === 1 || text.includes(","))) {
    const items = text.split(",").map((item) => item.trim());
    return items.filter(Boolean).map((item) => parsed(item, alternatives(list.items ?? {})));
  }
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
