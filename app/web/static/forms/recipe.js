// Choosing a recipe, reading about it, and changing its settings.

import { button, el, fill } from "../dom.js";
import { counted } from "../format.js";
import { tag } from "../widgets/layout.js";
import { hint } from "../widgets/notices.js";
import { table } from "../widgets/table.js";
import { field, select } from "./field.js";
import { alternatives, memberOf } from "./schema.js";
import { controlFor, setting, valuesOf } from "./settings.js";

const NOT_SETTINGS = ["kind", "name", "description", "paper", "departures"];

/** `schema` is that of a job's `recipe`. Returns `{element, read}`; `read` gives the job's `recipe` and `set`. */
export function recipePicker(recipes, schema) {
  const shape = alternatives(schema).find((form) => form.properties);
  const about = el("div", { class: "recipe-about" });
  let chosen, overrides;

  function choose(recipe) {
    [chosen, overrides] = [recipe, overridesOf(recipe, shape)];
    fill(about, describe(recipe), overrides.element);
  }

  function option(recipe) {
    const usual = recipe.name === schema.default;
    const radio = el("input", { type: "radio", name: "recipe", checked: usual, onchange: () => choose(recipe) });
    if (usual) choose(recipe);
    return el("label", {}, radio, recipe.name, usual && tag("default"));
  }

  const usualFirst = recipes.toSorted((a, b) => (b.name === schema.default) - (a.name === schema.default));
  const options = el("div", { class: "recipe-options" }, usualFirst.map(option));
  return {
    element: el("fieldset", {}, el("legend", {}, "Recipe"), el("div", { class: "recipe" }, options, about)),
    read: () => ({ recipe: chosen.name, set: overrides.read() }),
  };
}

function describe({ name, description, paper, departures }) {
  const titles = { paper: "In the paper", ours: "Here", reason: "Why" };
  const columns = Object.entries(titles).map(([key, title]) => ({ title, value: (row) => row[key] }));
  return [
    el("h3", {}, name),
    el("p", {}, description),
    paper !== "" && hint(paper),
    departures.length > 0 &&
      el(
        "details",
        {},
        el("summary", {}, `${counted(departures.length, "departure")} from the paper`),
        table("Departures from the paper", columns, departures),
      ),
  ];
}

function overridesOf(recipe, shape) {
  const known = new Map(leaves(shape, recipe, ""));
  const changed = new Map();
  const list = el("div", { class: "fields" });
  const picker = select([...known.keys()].map((key) => [key, key]));

  function add() {
    const key = picker.value;
    const { schema, value } = known.get(key);
    if (!changed.has(key)) {
      changed.set(key, setting(key, schema, controlFor(schema, value), key));
      list.append(changed.get(key).element);
    }
    changed.get(key).control.focus();
  }

  const adder = el("div", { class: "beside" }, field("Setting", picker), button("Change", add));
  return {
    element: el("details", {}, el("summary", {}, "Change its settings"), adder, list),
    read: () => valuesOf([...changed.values()]),
  };
}

/** Each setting as [dotted key, {schema, value}]. As in the API, a step or learner is named by its kind. */
function leaves(shape, values, prefix) {
  return Object.entries(values).flatMap(([name, value]) => {
    if (NOT_SETTINGS.includes(name)) return [];
    const schema = shape.properties[name];
    const [form] = alternatives(schema);
    if (form.properties && value) return leaves(form, value, `${prefix}${name}.`);
    if (!form.items?.discriminator) return [[prefix + name, { schema, value }]];
    return value.flatMap((item) => leaves(memberOf(form.items, item.kind), item, `${prefix}${item.kind}.`));
  });
}
