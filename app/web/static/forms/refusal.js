// Showing why a form was refused.

import { errorNotice } from "../widgets/notices.js";

const FLAG = /--([a-z][a-z0-9-]*)(?: [A-Z]{2,}\b)?/g;
const PLACE = /(?<=^|; |^form: )(?:[a-z]+\.)?([a-z][a-z0-9_]*)(?:\.[^\s:]+)?(?=: )/g;

/** The API names a setting by its command-line flag or its field. Here it gets its label, and its control is marked. */
export function refusalNotice(error, settings) {
  for (const { control } of settings) control.ariaInvalid = null;

  function relabel(text, name) {
    const named = settings.find((it) => it.name === name.replaceAll("-", "_"));
    if (!named) return text;
    named.control.ariaInvalid = "true";
    named.control.closest("details")?.setAttribute("open", "");
    return `“${named.label}”`;
  }

  const message = error.message.replace(PLACE, relabel).replace(FLAG, relabel);
  return errorNotice(message.replace(/^form: /, ""));
}
