// `predictions.tsv`: how the risks are spread, and each person's.

import { getText } from "../api.js";
import { el, link, svg } from "../dom.js";
import { cell, counted, fixed, words } from "../format.js";
import { field, select } from "../forms/field.js";
import { card } from "../widgets/layout.js";
import { hint, noteList } from "../widgets/notices.js";
import { pagedTable } from "../widgets/table.js";
import { axis, chart, extent } from "./chart.js";
import { parseTsv } from "./tsv.js";

const BINS = 40;
const TEXT = ["sample", "partition", "label", "predicted", "likeliest", "flags"];
const TITLES = { label: "Known outcome", predicted: "Call" };
const ORDERS = [
  ["-1", "Highest first"],
  ["1", "Lowest first"],
  ["0", "As in the file"],
];

export async function risksCards(address, job, signal) {
  const { header, rows: all } = await parseTsv(await getText(address, signal));
  const index = Object.fromEntries(header.map((name, at) => [name, at]));
  const trained = job.kind === "train";
  // A model flatters the people that it was fitted to.
  const rows = trained ? all.filter((row) => row[index.partition] === "test") : all;
  // A published score has no risk scale.
  const measure = rows.some((row) => row[index.risk]) ? "risk" : "score";
  const people = rows.map((row) => ({ row, value: Number.parseFloat(row[index[measure]]) }));
  const binary = !header.some((name) => name.startsWith("p_"));
  const who = trained ? `The ${counted(rows.length, "held-out sample")}.` : `${counted(rows.length, "sample")}.`;
  const threshold = measure === "risk" ? job.result.summary.threshold : null;
  const shown = header.filter((name) => !(trained && name === "partition") && rows.some((row) => row[index[name]]));
  return [
    // They may cast doubt on every risk below.
    !trained && job.result.notes.length > 0 && card("Notes", noteList(job.result.notes)),
    binary && people.some(({ value }) => Number.isFinite(value)) && card(null, histogram(people, measure, threshold)),
    card(
      null,
      hint(who, " ", link(address, "Download predictions.tsv", { download: true })),
      await searchable(
        people,
        index.sample,
        shown.map((name) => column(name, index[name], binary)),
        measure,
      ),
    ),
  ];
}

function column(name, at, binary) {
  const numeric = !TEXT.includes(name);
  const spelling = new Map(
    binary && name in TITLES
      ? [
          ["0", "control"],
          ["1", "case"],
        ]
      : [],
  );
  const text = (value) =>
    spelling.get(value) ?? (name === "flags" ? value.replaceAll("_", " ").replaceAll(",", ", ") : value);
  const number = (value) => (Number.isNaN(Number(value)) ? value : (name === "fold" ? cell : fixed)(Number(value)));
  return {
    title: TITLES[name] ?? words(name),
    numeric,
    value: ({ row }) => cell(row[at] && (numeric ? number : text)(row[at])),
  };
}

async function searchable(people, sampleAt, columns, measure) {
  const table = pagedTable("Risks", columns);
  const search = el("input", { type: "search", oninput: narrow });
  const order = select(ORDERS, { onchange: sort });
  let sorted;

  function sort() {
    const direction = Number(order.value);
    sorted = people.toSorted((a, b) => isNaN(a.value) - isNaN(b.value) || direction * (a.value - b.value));
    return narrow();
  }

  function narrow() {
    const wanted = search.value.trim().toLowerCase();
    const found = wanted ? sorted.filter(({ row }) => row[sampleAt].toLowerCase().includes(wanted)) : sorted;
    return table.show(found.length, (start, size) => found.slice(start, start + size));
  }

  await sort();
  return [
    el("div", { class: "beside" }, field("Find a sample", search), field(`Order by ${measure}`, order)),
    table.element,
  ];
}

function histogram(people, measure, threshold) {
  const values = people.map(({ value }) => value).filter(Number.isFinite);
  const across = measure === "risk" ? axis(0, 1, { wanted: 5 }) : axis(...extent(values));
  const width = (across.high - across.low) / BINS;
  const counts = new Array(BINS).fill(0);
  for (const value of values) counts[Math.min(BINS - 1, Math.floor((value - across.low) / width))] += 1;
  const up = axis(0, Math.max(...counts), { wanted: 3, smallestStep: 1 });
  const acrossTitle =
    words(measure) + (threshold ? ` (a case is called from ${fixed(threshold)}, the dashed line)` : "");
  const frame = { label: `Number of samples by ${measure}`, width: 720, height: 170, across, up, acrossTitle };
  const plot = chart(frame, (x, y) => [
    counts.map((count, bin) => {
      const left = across.low + bin * width;
      return svg("rect", {
        x: x(left) + 1,
        width: x(left + width) - x(left) - 2,
        y: y(count),
        height: y(0) - y(count),
      });
    }),
    threshold
      ? svg("line", { class: "reference", x1: x(threshold), x2: x(threshold), y1: y(0), y2: y(up.high) })
      : null,
  ]);
  return el("figure", { class: "histogram" }, el("figcaption", {}, frame.label), plot);
}
