// Controls for the settings that name a dataset's columns.

import { el } from "../dom.js";
import { select } from "./field.js";

const ONE = { label: "Find it by its name", groups: "Automatic", fold_column: "None" };
const SEVERAL = ["covariates", "categorical"];

/** The control for the setting `name`, or null if that names no column. */
export function columnControl(name, { columns }) {
  if (name in ONE) {
    const control = select([["", ONE[name]], ...columns.map((column) => [column, column])]);
    return { control, read: () => control.value || undefined };
  }
  return SEVERAL.includes(name) && columns.length ? several(name, columns) : null;
}

function several(name, columns) {
  const boxes = columns.map((value) => el("input", { type: "checkbox", value }));
  const control = el("div", { class: "choices", role: "group", "aria-label": name });
  for (const box of boxes) control.append(el("label", {}, box, box.value));

  function read() {
    const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
    return ticked.length ? ticked : undefined;
  }
  return { control, read };
}
