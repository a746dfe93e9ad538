// The corner of the masthead: what the service is doing, and the way to Flow.

import { get, url } from "./api.js";
import { button, el, fill, newTab } from "./dom.js";
import { poll } from "./poll.js";
import { signOut, token } from "./sign-in.js";

export function showServiceStatus(place) {
  const status = el("span");
  const flow = newTab(null, "H2O Flow", { hidden: true });
  const leave = button("Sign out", signOut, { class: "quiet", hidden: true });
  fill(place, status, flow, leave);

  function say(text, state, title) {
    fill(status, el("span", { class: `pulse ${state}`, title }, text));
    leave.hidden = !token();
  }

  async function update() {
    const { workers, h2o, flow_url: flowUrl } = await get(url("health"));
    const busy = [workers.running && `${workers.running} running`, workers.queued && `${workers.queued} queued`];
    const work = busy.filter(Boolean).join(", ") || "Idle";
    if (!workers.slots) say("No worker is running", "warning", "Jobs wait until one is started.");
    else if (h2o.state === "unavailable") say(`${work}; H2O is unavailable`, "warning", h2o.problem);
    else say(work, "good");
    flow.hidden = !flowUrl;
    if (flowUrl) flow.href = flowUrl;
  }

  const onError = (error) => say("No connection", "bad", error.message);
  update().catch(onError);
  poll(update, { seconds: 3, onError });
}
