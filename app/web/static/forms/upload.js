// Forms that send files, with progress.

import { upload, url } from "../api.js";
import { button, el, fill } from "../dom.js";
import { bytes } from "../format.js";
import { errorNotice } from "../widgets/notices.js";
import { fileDrop } from "./file-drop.js";
import { refusalNotice } from "./refusal.js";
import { uploadSchema } from "./schema.js";
import { arranged, settingsOf, valuesOf } from "./settings.js";

// An upload goes on while the user looks at other views, and its form is still there when they come back.
const unfinished = new Map();

/** `place` tells this form from others. `onDone` gets the new dataset, if the form is still in view. */
export function cohortUpload(place, onDone) {
  const drop = {
    prompt: "Drop a cohort's files here, or choose them",
    help: "PLINK (.bed, .bim and .fam), VCF, BCF, PLINK 2 or an expression table, with any table of phenotypes.",
    multiple: true,
  };
  const settings = settingsOf(uploadSchema(), ["files", "data", "phenotypes", "relationships"]);
  return unfinished.get(place) ?? uploadForm(place, { resource: "datasets", action: "Upload", drop, settings }, onDone);
}

export function modelUpload(onDone) {
  const drop = { prompt: "Drop a model here, or choose it", help: "A model.zip, or a PGS Catalog scoring file." };
  const form = { resource: "models", action: "Import", drop, settings: [] };
  return unfinished.get("model") ?? uploadForm("model", form, onDone);
}

function uploadForm(place, { resource, action, drop, settings }, onDone) {
  const chosen = fileDrop(drop);
  const [bar, amount, outcome] = [el("progress", { "aria-label": "Upload" }), el("span", { class: "hint" }), el("div")];
  const stop = button("Stop", () => stopping.abort());
  const submit = el("button", { class: "primary" }, action);
  const inputs = el("fieldset", {}, chosen.element, arranged(settings, [], "Name and reading options"));
  const form = el("form", { onsubmit }, inputs, outcome, el("div", { class: "actions" }, submit));
  let stopping;

  function onProgress(sent, total) {
    // Once everything has arrived, the service reads it whatever the browser does.
    stop.hidden = sent >= total;
    if (sent < total) bar.value = sent / total;
    else bar.removeAttribute("value");
    fill(amount, sent < total ? `${bytes(sent)} of ${bytes(total)}` : "Reading the files…");
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (!chosen.files().length) return fill(outcome, errorNotice("Choose the files first."));
    const body = new FormData();
    for (const [name, value] of Object.entries(valuesOf(settings))) body.append(name, value);
    for (const file of chosen.files()) body.append("files", file);
    const warn = (leaving) => leaving.preventDefault();
    addEventListener("beforeunload", warn);
    unfinished.set(place, form);
    inputs.disabled = submit.disabled = true;
    stopping = new AbortController();
    onProgress(
      0,
      chosen.files().reduce((sum, file) => sum + file.size, 1),
    );
    fill(outcome, el("div", { class: "sending" }, bar, amount, stop));
    try {
      const record = await upload(url(resource), body, onProgress, stopping.signal);
      unfinished.delete(place);
      if (form.isConnected) onDone(record);
    } catch (error) {
      fill(outcome, !stopping.signal.aborted && refusalNotice(error, settings));
      inputs.disabled = submit.disabled = false;
      submit.focus();
    } finally {
      removeEventListener("beforeunload", warn);
    }
  }

  return form;
}
