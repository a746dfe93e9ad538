// The stored models, and importing one.

import { link } from "../dom.js";
import { counted, featureNoun, moment } from "../format.js";
import { modelUpload } from "../forms/upload.js";
import { at, go } from "../router.js";
import { card, pageHead } from "../widgets/layout.js";
import { fetchPage, listing } from "../widgets/listing.js";

const COLUMNS = [
  { title: "Name", value: (model) => link(at("models", model.id), model.name) },
  { title: "Recipe", value: (model) => model.recipe ?? "–" },
  { title: "Reads", value: (model) => counted(model.features, featureNoun(model)), numeric: true },
  { title: "Origin", value: (model) => (model.job ? "Trained here" : "Imported") },
  { title: "Added", value: (model) => moment(model.created_at) },
];

export async function modelsView(address) {
  return [
    pageHead("Models", "Each training job stores its best model. Open one to score new people with it."),
    card("Your models", listing(await fetchPage("models", address), COLUMNS, "There are none yet.")),
    card(
      "Import a model",
      modelUpload((model) => go(at("models", model.id))),
    ),
  ];
}
