// The files of a job or a model.

import { send, url } from "../api.js";
import { el, fill, link } from "../dom.js";
import { errorNotice, notice } from "../widgets/notices.js";

const CONTENTS = {
  "report.html": "The whole report, as one file that opens anywhere",
  "metrics.json": "Every figure with its interval",
  "predictions.tsv": "Each sample's risk and call",
  "model.zip": "The model, for the command line or another service",
  "matches.tsv": "How each of the model's features was found in the cohort",
  "importance.tsv": "How much each feature matters to the model",
  "contributions.tsv": "The features that move each sample's risk most",
  "association.tsv": "The test of every variant",
  "clumps.tsv": "The associated variants, grouped by linkage",
  "interactions.tsv": "The combinations of variants, best first",
  "removed.tsv": "The samples and variants that were removed, and by which check",
  "samples.tsv": "Each sample's quality figures",
  "related.tsv": "Pairs of relatives",
  "cohort.truth.tsv": "The causal variants and their effects",
  "pgs.txt": "A linear model as a PGS Catalog scoring file",
  "mojo.zip": "A network as an H2O MOJO",
};

const item = (name, address, attributes) =>
  el("li", {}, link(address, name, { download: name, ...attributes }), el("span", { class: "hint" }, CONTENTS[name]));

export const artifactList = (job) =>
  el(
    "ul",
    { class: "downloads" },
    job.artifacts.map((name) => item(name, url("jobs", job.id, "artifacts", name))),
  );

export function modelDownloads(id) {
  const answer = el("div");

  // Not every model has these forms, and a plain link would hide the service's reason.
  async function onclick(event) {
    event.preventDefault();
    const { href, download } = event.currentTarget;
    fill(answer, notice(`Preparing ${download}…`));
    try {
      await (await send(href)).body.cancel();
      fill(answer);
      link(href, download, { download }).click();
    } catch (error) {
      fill(answer, errorNotice(error));
    }
  }

  const exported = (name, part) => item(name, url("models", id, part), { onclick });
  const files = [
    item("model.zip", url("models", id, "archive")),
    exported("pgs.txt", "pgs"),
    exported("mojo.zip", "mojo"),
  ];
  return [el("ul", { class: "downloads" }, files), answer];
}
