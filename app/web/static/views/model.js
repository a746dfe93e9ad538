// One model: how well it did, what it reads, and using it.

import { get, nullIfMissing, post, url } from "../api.js";
import { button, el, fill, link, newTab } from "../dom.js";
import { cell, count, featureNoun, fixed, moment, words } from "../format.js";
import { modelDownloads } from "../results/downloads.js";
import { metricsCards } from "../results/metrics.js";
import { at } from "../router.js";
import { card, deleteButton, facts, pageHead, tabs } from "../widgets/layout.js";
import { errorNotice, hint, notice } from "../widgets/notices.js";
import { pagedTable } from "../widgets/table.js";
import { scoringCards } from "./score.js";

export async function modelView(address) {
  const { id, tab, signal } = address;
  const model = await get(url("models", id), signal);
  const features = words(`${featureNoun(model)}s`);
  const flow = el("div");
  const parts = {
    performance: { title: "Performance", render: () => performanceCards(id, signal) },
    score: { title: "Score a cohort", render: () => scoringCards(model, address) },
    features: { title: features, render: () => featuresCard(model, signal) },
    files: { title: "Downloads", render: () => card(null, modelDownloads(id)) },
  };
  const consequence = "It is removed from the service and from Flow for good, and can score no more cohorts.";
  return [
    pageHead(
      model.name,
      [model.job ? link(at("jobs", model.job), "Trained") : "Imported", ` ${moment(model.created_at)}`],
      button("Load into Flow", () => loadIntoFlow(id, flow)),
      deleteButton("models", id, `Delete the model “${model.name}”?`, consequence),
    ),
    flow,
    card(
      null,
      facts([
        model.recipe && ["Recipe", model.recipe],
        [features, count(model.features)],
        ["Covariates", model.covariates.join(", ") || "None"],
        // A published score, which has no recipe, may have no risk scale either.
        model.binary && model.recipe && ["Called a case from a risk of", fixed(model.threshold)],
        !model.binary && ["Classes", model.classes.join(", ")],
      ]),
    ),
    await tabs(at("models", id), parts, tab),
  ];
}

async function performanceCards(id, signal) {
  const metrics = await get(url("models", id, "metrics"), signal).catch(nullIfMissing);
  return metrics
    ? metricsCards(metrics)
    : card(null, hint("This model came without figures. Score a labelled cohort to get some."));
}

async function featuresCard(model, signal) {
  const variantColumns = [
    { title: "Chromosome", value: (row) => row.chrom },
    { title: "Position", value: (row) => count(row.pos), numeric: true },
    { title: "Counted allele", value: (row) => row.counted_allele },
    { title: "Other allele", value: (row) => row.other_allele },
  ];
  const { element, show } = pagedTable("What the model reads", [
    { title: "Id", value: (row) => row.id },
    ...(model.feature_kind === "variant" ? variantColumns : []),
    { title: "Mean in training", value: (row) => fixed(row.mean), numeric: true },
    { title: "Rank by importance", value: (row) => cell(row.rank), numeric: true },
    { title: "Effect", value: (row) => cell(row.effect), numeric: true },
  ]);
  await show(model.features, (start, size) =>
    get(`${url("models", model.id, "features")}?offset=${start}&limit=${size}`, signal),
  );
  return card(null, element);
}

async function loadIntoFlow(id, place) {
  fill(place, notice("Loading the model into Flow…"));
  try {
    const { flow_url: flowUrl, key } = await post(url("models", id, "flow"));
    const where = ", which has a login of its own, and choose Model, then List All Models.";
    fill(
      place,
      notice("The model is in Flow as ", el("code", {}, key), ". ", flowUrl && [newTab(flowUrl, "Open Flow"), where]),
    );
  } catch (error) {
    fill(place, errorNotice(error));
  }
}
