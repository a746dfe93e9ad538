// A job that is queued or running: progress, curves and log, and the ways to end it early.

import { get, getText, post, url } from "../api.js";
import { button, el, fill } from "../dom.js";
import { duration } from "../format.js";
import { poll } from "../poll.js";
import { curvesPanel } from "../results/curves.js";
import { logPanel } from "../results/log.js";
import { show } from "../router.js";
import { confirmed } from "../widgets/dialog.js";
import { card } from "../widgets/layout.js";
import { errorNotice, notice } from "../widgets/notices.js";

const FINISHING =
  "Asked to finish. A recipe that searches starts no more candidates, and its best so far is tested as usual.";
const CANCELLING = {
  question: "Cancel this job?",
  consequence: "It stops within seconds and leaves no result.",
  action: "Cancel the job",
  decline: "Let it run",
};

/** `head` makes the view's heading around the buttons that it is given. */
export async function runningJob(job, head, signal) {
  const address = (...parts) => url("jobs", job.id, ...parts);
  const [stage, amount] = [el("strong"), el("span", { class: "hint" })];
  const bar = el("progress", { "aria-label": "Progress" });
  const [problem, answer] = [el("div"), el("div", {}, job.finishing && notice(FINISHING))];
  const [curves, log] = [curvesPanel({}), logPanel("")];

  async function draw(now) {
    fill(stage, now.state === "queued" ? "Waiting for a worker" : now.message);
    bar.value = now.progress;
    const attempt = now.attempts > 1 && ` · attempt ${now.attempts}`;
    fill(
      amount,
      now.state === "running" && [`${Math.round(now.progress * 100)}% · ${duration(now.started_at)}`, attempt],
    );
    const [histories, text] = await Promise.all([get(address("curves"), signal), getText(address("log"), signal)]);
    curves.update(histories);
    log.update(text);
    fill(problem);
  }

  async function update() {
    const now = await get(address(), signal);
    await (now.state === job.state ? draw(now) : show());
  }

  async function finish() {
    try {
      await post(address("finish"));
      fill(answer, notice(FINISHING));
    } catch (error) {
      fill(answer, errorNotice(error));
    }
  }

  async function cancel() {
    if (await confirmed(CANCELLING, () => post(address("cancel")))) show();
  }

  await draw(job);
  poll(update, { seconds: 1, signal, onError: (error) => fill(problem, errorNotice(error)) });
  const canFinish = job.kind === "train" && job.state === "running";
  return [
    head(canFinish && button("Finish now", finish, { title: "Keep the best model so far" }), button("Cancel", cancel)),
    problem,
    card(null, el("div", { class: "stage" }, stage, amount), bar, answer),
    curves.element,
    log.element,
  ];
}
