// The first view: adding a cohort, and those that are there.

import { el, link } from "../dom.js";
import { count, counted, featureNoun, moment } from "../format.js";
import { jobForm } from "../forms/job.js";
import { loadSchema } from "../forms/schema.js";
import { cohortUpload } from "../forms/upload.js";
import { at, go } from "../router.js";
import { card, pageHead } from "../widgets/layout.js";
import { fetchPage, listing } from "../widgets/listing.js";
import { hint } from "../widgets/notices.js";

const COLUMNS = [
  { title: "Name", value: (dataset) => link(at("datasets", dataset.id), dataset.name) },
  { title: "Format", value: (dataset) => dataset.format },
  { title: "Samples", value: (dataset) => count(dataset.samples), numeric: true },
  { title: "Features", value: (dataset) => counted(dataset.features, featureNoun(dataset)), numeric: true },
  { title: "Added", value: (dataset) => moment(dataset.created_at) },
];

export async function datasetsView(address) {
  const [page] = await Promise.all([fetchPage("datasets", address), loadSchema()]);
  const simulation = { action: "Simulate", main: ["samples", "variants"], introduce: false };
  return [
    pageHead("Datasets", "Add a cohort, then train a risk model on it or analyse it."),
    el(
      "div",
      { class: "pair" },
      card(
        "Upload a cohort",
        cohortUpload("datasets", (dataset) => go(at("datasets", dataset.id))),
      ),
      card(
        "Or try an example",
        hint("A simulated case-control cohort whose causal variants are known."),
        await jobForm("simulate", simulation, address.signal),
      ),
    ),
    card("Your datasets", listing(page, COLUMNS, "There are none yet.")),
  ];
}
