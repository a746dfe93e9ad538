// Controls for the settings that name a dataset's columns.

import { el, fill } from "../dom.js";
import { count } from "../format.js";
import { select } from "./field.js";

const ONE = { label: "Find it by its name", groups: "Automatic", batch: "Find it by its name", fold_column: "None" };
const SEVERAL = ["covariates", "categorical"];

/** The control for the setting `name`, or null if that names no column. */
export function columnControl(name, { columns }) {
  if (Object.hasOwn(ONE, name)) {
    const control = select([["", ONE[name]], ...columns.map((column) => [column, column])]);
    return { control, read: () => control.value || undefined };
  }
  return SEVERAL.includes(name) && columns.length ? several(columns) : null;
}

/** Offers the chosen outcome's values as the case and the control, with how many samples have each. */
export function offerOutcomeValues(settings, dataset) {
  const [outcome, ...roles] = ["label", "case", "control"].map((name) => settings.find((it) => it.name === name));
  const [options, summary] = [el("datalist", { id: "outcome-values" }), el("p", { class: "hint", role: "status" })];
  outcome.control.after(options, summary);
  for (const { control } of roles) control.setAttribute("list", options.id);
  outcome.control.addEventListener("change", () => {
    const values = Object.entries(dataset.column_values?.[outcome.control.value] ?? {});
    fill(
      options,
      values.map(([value]) => el("option", { value })),
    );
    const held = values.map(([value, samples]) => `${value} (${count(samples)})`).join(", ");
    fill(summary, held && el("strong", {}, `Holds ${held}.`));
  });
}

function several(columns) {
  const boxes = columns.map((value) => el("input", { type: "checkbox", value }));
  const control = el("div", { class: "choices", role: "group" });
  for (const box of boxes) control.append(el("label", {}, box, box.value));

  function read() {
    const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
    return ticked.length ? ticked : undefined;
  }
  return { control, read };
}
