// Errors and notes.

import { el } from "../dom.js";

/** `error` is an Error or its message. */
export const errorNotice = (error) => el("p", { class: "notice error", role: "alert" }, error.message ?? error);
export const notice = (...content) => el("p", { class: "notice", role: "status" }, content);
export const hint = (...content) => el("p", { class: "hint" }, content);
export const noteList = (notes) =>
  el(
    "ul",
    { class: "notes" },
    notes.map((note) => el("li", {}, note)),
  );
