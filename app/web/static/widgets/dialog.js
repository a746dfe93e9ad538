// Modal dialogs.

import { button, el, fill } from "../dom.js";
import { errorNotice } from "./notices.js";

/** Resolves with the value that the dialog was closed with; Escape gives "". */
export function showDialog(title, ...content) {
  const dialog = el("dialog", { "aria-label": title }, el("h2", {}, title), content);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
}

/** Asks before doing `work`, and shows a refusal in place. Resolves with whether it was done. */
export async function confirmed({ question, consequence, action, decline = "Keep it" }, work) {
  const problem = el("div");
  const keep = button(decline, () => keep.closest("dialog").close(), { autofocus: true });
  const proceed = button(action, run, { class: "danger" });

  async function run() {
    const dialog = proceed.closest("dialog");
    proceed.disabled = true;
    try {
      await work();
      dialog.close("done");
    } catch (error) {
      fill(problem, errorNotice(error));
      proceed.disabled = false;
      keep.focus();
    }
  }

  // After the back button, the question would seem to be about another view.
  addEventListener("hashchange", () => keep.closest("dialog").close(), { once: true });
  const actions = el("div", { class: "actions" }, keep, proceed);
  return (await showDialog(question, el("p", {}, consequence), problem, actions)) === "done";
}
