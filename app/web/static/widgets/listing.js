// The lists of datasets, jobs and models, fetched a page at a time.

import { get, url } from "../api.js";
import { el, link } from "../dom.js";
import { at } from "../router.js";
import { hint } from "./notices.js";
import { table } from "./table.js";

const PAGE = 25;

/** `{records, page, more}` for the `page` of a view's address. */
export async function fetchPage(resource, { query, signal }) {
  const page = Math.max(1, Number.parseInt(query.get("page")) || 1);
  const records = await get(`${url(resource)}?limit=${PAGE + 1}&offset=${(page - 1) * PAGE}`, signal);
  return { resource, page, records: records.slice(0, PAGE), more: records.length > PAGE };
}

export function listing({ resource, page, records, more }, columns, whenEmpty) {
  const turn = (text, to) => link(`${at(resource)}?page=${to}`, text, { class: "button" });
  return [
    records.length ? table(`List of ${resource}`, columns, records) : hint(page > 1 ? "Nothing is older." : whenEmpty),
    (page > 1 || more) &&
      el("div", { class: "pager" }, page > 1 && turn("Newer", page - 1), more && turn("Older", page + 1)),
  ];
}
