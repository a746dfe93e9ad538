// Scoring a cohort with a model: a dataset that is there, or new files.

import { get, url } from "../api.js";
import { el, fill } from "../dom.js";
import { counted, moment } from "../format.js";
import { field, select } from "../forms/field.js";
import { jobForm } from "../forms/job.js";
import { loadSchema } from "../forms/schema.js";
import { cohortUpload } from "../forms/upload.js";
import { at, go } from "../router.js";
import { card } from "../widgets/layout.js";
import { noteList } from "../widgets/notices.js";

export async function scoringCards(model, { query, signal }) {
  const [datasets] = await Promise.all([get(url("datasets"), signal), loadSchema()]);
  const addressOf = (id) => `${at("models", model.id, "score")}?dataset=${id}`;
  const describe = (it) => [it.id, `${it.name} (${counted(it.samples, "sample")}, ${moment(it.created_at)})`];
  const picker = select([["", "Choose a dataset"], ...datasets.map(describe)], { onchange: choose });
  const form = el("div");

  async function choose() {
    const dataset = datasets.find((it) => it.id === picker.value);
    // The model brings its own covariates.
    const options = {
      action: "Score",
      main: ["prevalence", "explain"],
      skip: ["covariates"],
      introduce: false,
      dataset,
      model: model.id,
    };
    fill(form, dataset && [noteList(dataset.notes), await jobForm("predict", options, signal)]);
    if (dataset) history.replaceState(null, "", addressOf(dataset.id));
  }

  if (datasets.some((it) => it.id === query.get("dataset"))) {
    picker.value = query.get("dataset");
    await choose();
  }
  return el(
    "div",
    { class: "pair" },
    card("Score a dataset", field("Dataset", picker), form),
    card(
      "Or upload a new cohort first",
      cohortUpload(model.id, (dataset) => go(addressOf(dataset.id))),
    ),
  );
}
