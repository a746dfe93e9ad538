// The access token: asking for it, and keeping it until the tab is closed.

import { el, fill } from "./dom.js";
import { field } from "./forms/field.js";
import { showDialog } from "./widgets/dialog.js";
import { errorNotice } from "./widgets/notices.js";

const KEY = "genorisk-token";
const SESSION = "/v1/session";
let asking = null;

export const token = () => sessionStorage.getItem(KEY);

/** Resolves once the service has accepted a token. Calls that are refused together share one dialog. */
export function askForToken() {
  asking ??= ask().finally(() => (asking = null));
  return asking;
}

export async function signOut() {
  sessionStorage.removeItem(KEY);
  await fetch(SESSION, { method: "DELETE" }).finally(() => location.reload());
}

async function ask() {
  // The pattern keeps out what a header cannot hold.
  const input = el("input", { type: "password", required: true, pattern: "[ -~]+", autocomplete: "current-password" });
  const problem = el("div");

  async function onsubmit(event) {
    event.preventDefault();
    const typed = input.value.trim();
    const answer = await fetch(SESSION, { method: "POST", headers: { Authorization: `Bearer ${typed}` } }).catch(
      () => null,
    );
    if (answer?.ok) {
      sessionStorage.setItem(KEY, typed);
      input.closest("dialog").close("accepted");
    } else {
      fill(
        problem,
        errorNotice(answer?.status === 401 ? "That token was not accepted." : "The service did not answer."),
      );
      input.select();
    }
  }

  const form = el(
    "form",
    { onsubmit },
    field("Access token", input, "Ask whoever runs this service for one."),
    problem,
    el("div", { class: "actions" }, el("button", { class: "primary" }, "Sign in")),
  );
  // Escape closes a dialog, but nothing works without a token.
  while ((await showDialog("Sign in", form)) !== "accepted");
}
