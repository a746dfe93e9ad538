// `metrics.json` for reading: the verdict, the chosen model's figures and the leaderboard.

import { el } from "../dom.js";
import { count, counted, fixed } from "../format.js";
import { card, facts } from "../widgets/layout.js";
import { hint, noteList } from "../widgets/notices.js";
import { intervalText, leaderboard } from "./leaderboard.js";

const VERDICTS = {
  adds: "The genotypes add information",
  adds_nothing: "The genotypes add nothing",
  no_signal: "No signal",
  inconclusive: "Inconclusive",
};
const HEADLINES = { auc: "AUC", accuracy: "Accuracy", sensitivity: "Sensitivity", specificity: "Specificity" };

function verdictBanner({ code, text }) {
  const title = el("h2", {}, "Verdict", code in VERDICTS && `: ${VERDICTS[code].toLowerCase()}`);
  return el("section", { class: "verdict", "data-code": code }, title, el("p", {}, text));
}

export function metricsCards(metrics) {
  const { test } = metrics.models.find((model) => model.name === metrics.best);
  const figure = ([name, title]) =>
    Number.isFinite(test[name]) && [title, [fixed(test[name]), el("small", {}, intervalText(test, name))]];
  const skipped = (metrics.skipped ?? []).map(({ name, reason }) => `${name}: ${reason}`);
  return [
    metrics.verdict && verdictBanner(metrics.verdict),
    card(
      null,
      facts([...Object.entries(HEADLINES).map(figure), ["Held-out samples", count(test.n)]]),
      hint(`For ${metrics.best}, on people that played no part in training or choosing it, with 95% intervals.`),
    ),
    (metrics.models.length > 1 || skipped.length > 0) &&
      card(
        "Leaderboard",
        leaderboard(metrics),
        skipped.length > 0 &&
          el("details", {}, el("summary", {}, `${counted(skipped.length, "candidate")} left out`), noteList(skipped)),
      ),
  ];
}
