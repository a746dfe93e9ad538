// The form that submits a job.

import { get, post, url } from "../api.js";
import { el, fill } from "../dom.js";
import { at, go } from "../router.js";
import { columnControl, offerOutcomeValues } from "./columns.js";
import { prose } from "./field.js";
import { recipePicker } from "./recipe.js";
import { refusalNotice } from "./refusal.js";
import { jobSchema } from "./schema.js";
import { arranged, settingsOf, valuesOf } from "./settings.js";

const NOT_SETTINGS = ["kind", "dataset", "model", "recipe", "set"];

/** `dataset` is the record that the job reads, and `model` an id. `skip` names settings that the form leaves out. */
export async function jobForm(kind, { action, main, skip = [], dataset, model, introduce = true }, signal) {
  const schema = jobSchema(kind);
  const settings = settingsOf(schema, [...NOT_SETTINGS, ...skip], (name) => dataset && columnControl(name, dataset));
  if (dataset) offerOutcomeValues(settings, dataset);
  const recipe = schema.properties.recipe && recipePicker(await get(url("recipes"), signal), schema.properties.recipe);
  const [problem, submit] = [el("div"), el("button", { class: "primary" }, action)];

  async function onsubmit(event) {
    event.preventDefault();
    if (submit.ariaDisabled === "true") return;
    fill(problem);
    submit.ariaDisabled = true;
    try {
      const request = { kind, dataset: dataset?.id, model, ...valuesOf(settings), ...recipe?.read() };
      const job = await post(url("jobs"), request);
      if (!signal.aborted) go(at("jobs", job.id));
    } catch (error) {
      fill(problem, refusalNotice(error, settings));
      submit.ariaDisabled = false;
    }
  }

  const [first, rest] = arranged(settings, main);
  const introduction = introduce && el("p", {}, prose(schema.description));
  return el(
    "form",
    { onsubmit },
    introduction,
    first,
    recipe?.element,
    rest,
    problem,
    el("div", { class: "actions" }, submit),
  );
}
