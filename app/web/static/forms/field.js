// A control with its label and help.

import { el } from "../dom.js";

let fields = 0;

/** The API's descriptions mark names with backticks. */
export const prose = (text) => text.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part));

export function field(label, control, help) {
  control.id = `field-${++fields}`;
  const helpId = `${control.id}-help`;
  if (help) control.setAttribute("aria-describedby", helpId);
  const isGroup = control.role === "group";
  if (isGroup) control.ariaLabel = label;
  const name = isGroup ? el("span", { class: "label" }, label) : el("label", { for: control.id }, label);
  return el("div", { class: "field" }, name, control, help && el("p", { class: "hint", id: helpId }, prose(help)));
}

/** `options` are [value, text] pairs. */
export function select(options, attributes) {
  const control = el("select", attributes);
  for (const [value, text] of options) control.add(new Option(text, value));
  return control;
}
