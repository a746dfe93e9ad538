// One dataset: what was read, and the analyses that it can be given.

import { get, url } from "../api.js";
import { count, featureNoun, moment, words } from "../format.js";
import { jobForm } from "../forms/job.js";
import { jobSchema, loadSchema } from "../forms/schema.js";
import { ANALYSES } from "../kinds.js";
import { at } from "../router.js";
import { card, deleteButton, facts, pageHead, tabs } from "../widgets/layout.js";
import { noteList } from "../widgets/notices.js";

const NAMES_SHOWN = 12;

export async function datasetView({ id, tab, signal }) {
  const [dataset] = await Promise.all([get(url("datasets", id), signal), loadSchema()]);
  const analyses = Object.entries(ANALYSES)
    .filter(([kind]) => jobSchema(kind))
    .map(([kind, analysis]) => [
      kind,
      { title: analysis.title, render: async () => card(null, await jobForm(kind, { ...analysis, dataset }, signal)) },
    ]);
  const consequence = "Its genotypes are removed from the service for good. Models and results made from it stay.";
  return [
    pageHead(
      dataset.name,
      `Added ${moment(dataset.created_at)} from ${someOf(dataset.files)}`,
      deleteButton("datasets", id, `Delete the dataset “${dataset.name}”?`, consequence),
    ),
    card(
      null,
      facts([
        ["Samples", count(dataset.samples)],
        [words(`${featureNoun(dataset)}s`), count(dataset.features)],
        ["Format", dataset.format],
        ["Sample columns", count(dataset.columns.length)],
      ]),
      dataset.notes.length > 0 && noteList(dataset.notes),
    ),
    await tabs(at("datasets", id), Object.fromEntries(analyses), tab),
  ];
}

function someOf(names) {
  const rest = names.length - NAMES_SHOWN;
  return names.slice(0, NAMES_SHOWN).join(", ") + (rest > 0 ? ` and ${rest} more` : "");
}
