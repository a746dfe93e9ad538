// Tables. Only one page of rows is ever in the document.

import { button, el, fill } from "../dom.js";
import { cell, count, words } from "../format.js";
import { errorNotice } from "./notices.js";

const PAGE = 25;

/** A column is `{title, value: row => content, numeric}`. */
export function table(label, columns, rows) {
  return scrolling(
    label,
    el("table", {}, el("thead", {}, headerRow(columns)), el("tbody", {}, bodyRows(columns, rows))),
  );
}

export const scrolling = (label, content) =>
  el("div", { class: "scrolling", role: "region", "aria-label": label, tabindex: 0 }, content);

export const headerRow = (columns) =>
  el(
    "tr",
    {},
    columns.map((column) => el("th", { scope: "col", class: column.numeric && "number" }, column.title)),
  );

export const bodyRows = (columns, rows) =>
  rows.map((row) =>
    el(
      "tr",
      {},
      columns.map((it) => el("td", { class: it.numeric && "number" }, it.value(row))),
    ),
  );

/** Columns for rows that are plain objects. */
export function columnsOf(rows) {
  const column = (name) => ({
    title: words(name),
    value: (row) => cell(row[name]),
    numeric: rows.some((row) => typeof row[name] === "number"),
  });
  return [...new Set(rows.flatMap(Object.keys))].map(column);
}

/** Returns `{element, show(total, rowsAt)}`; `rowsAt(start, size)` gives a page's rows, at once or later. */
export function pagedTable(label, columns) {
  const [body, position] = [el("tbody"), el("div", { role: "status" })];
  const previous = button("Previous", () => turnTo(start - PAGE));
  const next = button("Next", () => turnTo(start + PAGE));
  let [start, total, rowsAt] = [0, 0, null];

  async function turnTo(wanted) {
    if (wanted < 0 || (wanted > 0 && wanted >= total)) return;
    start = wanted;
    let rows;
    try {
      rows = await rowsAt(wanted, PAGE);
    } catch (error) {
      return fill(position, errorNotice(error));
    }
    if (start !== wanted) return;
    fill(body, bodyRows(columns, rows));
    fill(position, total ? `${count(start + 1)} to ${count(start + rows.length)} of ${count(total)}` : "No rows");
    // Not `disabled`, which would drop the keyboard's focus on the last page.
    previous.ariaDisabled = start === 0;
    next.ariaDisabled = start + PAGE >= total;
    previous.hidden = next.hidden = total <= PAGE;
  }

  return {
    element: el(
      "div",
      {},
      scrolling(label, el("table", {}, el("thead", {}, headerRow(columns)), body)),
      el("div", { class: "pager" }, position, previous, next),
    ),
    show(...source) {
      [total, rowsAt] = source;
      return turnTo(0);
    },
  };
}
