// The pieces that views are laid out with.

import { remove, url } from "../api.js";
import { button, el, link } from "../dom.js";
import { words } from "../format.js";
import { at, go } from "../router.js";
import { confirmed } from "./dialog.js";

export function pageHead(title, subtitle, ...actions) {
  return el(
    "header",
    { class: "page-head" },
    el("div", {}, el("h1", { tabindex: -1 }, title), el("p", { class: "hint" }, subtitle)),
    el("div", { class: "actions" }, actions),
  );
}

export const card = (title, ...content) => el("section", { class: "card" }, title && el("h2", {}, title), content);

/** Labelled values, as [label, value] pairs. */
export function facts(pairs) {
  const item = ([label, value]) => el("div", {}, el("dt", {}, label), el("dd", {}, value));
  return el("dl", { class: "facts" }, pairs.filter(Boolean).map(item));
}

/**
 * Links to the parts of a record, above the chosen one or else the first.
 * `parts` maps the last part of an address to `{title, render}`.
 */
export async function tabs(base, parts, chosen) {
  const names = Object.keys(parts).filter((name) => parts[name]);
  const current = names.includes(chosen) ? chosen : names[0];
  const tab = (name) => link(`${base}/${name}`, parts[name].title, { "aria-current": name === current && "page" });
  return [el("nav", { class: "tabs", "aria-label": "Sections" }, names.map(tab)), await parts[current].render()];
}

export const tag = (text) => [" ", el("span", { class: `tag ${text}` }, text)];
export const stateBadge = (state) => el("span", { class: `badge ${state}` }, words(state));

export function deleteButton(resource, id, question, consequence) {
  async function ask() {
    if (await confirmed({ question, consequence, action: "Delete" }, () => remove(url(resource, id)))) go(at(resource));
  }
  return button("Delete", ask);
}
