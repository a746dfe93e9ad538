// One job: its progress while it runs, and its results afterwards.

import { get, getText, nullIfMissing, url } from "../api.js";
import { el, link, newTab } from "../dom.js";
import { duration, moment } from "../format.js";
import { isUnfinished, jobTitle } from "../kinds.js";
import { curvesPanel } from "../results/curves.js";
import { artifactList } from "../results/downloads.js";
import { logPanel } from "../results/log.js";
import { metricsCards } from "../results/metrics.js";
import { risksCards } from "../results/risks.js";
import { at } from "../router.js";
import { card, deleteButton, pageHead, stateBadge, tabs } from "../widgets/layout.js";
import { errorNotice, hint, noteList } from "../widgets/notices.js";
import { columnsOf, table } from "../widgets/table.js";
import { runningJob } from "./running-job.js";

export async function jobView({ id, tab, signal }) {
  const job = await get(url("jobs", id), signal);
  const related = (resource, key) => key && get(url(resource, key), signal).catch(nullIfMissing);
  const [dataset, model] = await Promise.all([related("datasets", job.dataset), related("models", job.model)]);
  const subtitle = [
    stateBadge(job.state),
    dataset && [" · ", link(at("datasets", dataset.id), dataset.name)],
    ` · ${moment(job.created_at)}`,
    job.started_at && job.finished_at && ` · ${duration(job.started_at, job.finished_at)}`,
  ];
  const head = (...actions) => pageHead(jobTitle(job), subtitle, actions);
  if (isUnfinished(job)) return runningJob(job, head, signal);

  const consequence = "Its log, report and result files are removed for good. A model or dataset that it made stays.";
  const deletion = deleteButton("jobs", id, "Delete this job?", consequence);
  if (job.state !== "succeeded") {
    return [head(deletion), job.error && errorNotice(job.error), await logCard(job, signal), requestCard(job)];
  }
  const primary = { class: "button primary" };
  return [
    head(
      job.kind === "simulate" && dataset && link(at("datasets", dataset.id), "Use this cohort", primary),
      job.kind === "train" && model && link(at("models", model.id, "score"), "Score a cohort", primary),
      model && link(at("models", model.id), "Open the model", { class: "button" }),
      deletion,
    ),
    await tabs(at("jobs", id), await partsOf(job, signal), tab),
  ];
}

async function partsOf(job, signal) {
  const artifact = (name) => job.artifacts.includes(name) && url("jobs", job.id, "artifacts", name);
  const [report, predictions] = [artifact("report.html"), artifact("predictions.tsv")];
  const curves = await get(url("jobs", job.id, "curves"), signal);
  const risks = predictions && { title: "Risks", render: () => risksCards(predictions, job, signal) };
  const results = { title: "Results", render: () => resultCards(job, artifact("metrics.json"), signal) };
  return {
    ...(job.kind === "predict" ? { risks, results } : { results, risks }),
    curves: Object.keys(curves).length > 0 && { title: "Learning curves", render: () => curvesPanel(curves).element },
    report: report && { title: "Report", render: () => reportCard(report) },
    files: { title: "Downloads", render: () => card(null, artifactList(job)) },
    log: { title: "Log", render: async () => [await logCard(job, signal), requestCard(job)] },
  };
}

async function resultCards({ kind, result }, metricsUrl, signal) {
  const notes = result.notes.length > 0 && card("Notes", noteList(result.notes));
  if (metricsUrl) return [metricsCards(await get(metricsUrl, signal)), notes];
  if (kind === "simulate")
    return card(null, "The cohort is ready, as a dataset. Its causal variants are under Downloads.");
  const rows = result.table.length > 0 && card(null, table("Results", columnsOf(result.table), result.table));
  return [notes, rows];
}

const reportCard = (address) => [
  hint(newTab(address, "Open the report in a tab of its own"), " to print or save it."),
  el("iframe", { class: "report", title: "Report", src: address, sandbox: "" }),
];

async function logCard(job, signal) {
  return logPanel(await getText(url("jobs", job.id, "log"), signal)).element;
}

const requestCard = (job) => card("What was asked", el("pre", {}, JSON.stringify(job.request, null, 2)));
