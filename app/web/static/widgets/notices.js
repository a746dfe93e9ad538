// Errors and notes.

import { el } from "../dom.js";

const NOTES_SHOWN = 6;

/** `error` is an Error or its message. */
export const errorNotice = (error) => el("p", { class: "notice error", role: "alert" }, error.message ?? error);
export const notice = (...content) => el("p", { class: "notice", role: "status" }, content);
export const hint = (...content) => el("p", { class: "hint" }, content);

export function noteList(notes) {
  const list = (some) => el("ul", { class: "notes" }, some.map((note) => el("li", {}, note)));
  const rest = notes.slice(NOTES_SHOWN);
  return [
    list(notes.slice(0, NOTES_SHOWN)),
    rest.length > 0 && el("details", {}, el("summary", {}, `${rest.length} more`), list(rest)),
  ];
}
