// Every candidate and baseline, with its test AUC drawn as an interval.

import { button, el, fill, svg } from "../dom.js";
import { count, fixed } from "../format.js";
import { tag } from "../widgets/layout.js";
import { hint } from "../widgets/notices.js";
import { bodyRows, headerRow, scrolling } from "../widgets/table.js";
import { axis, extent, scale } from "./chart.js";

const CANDIDATES_SHOWN = 10;
const [WIDTH, EDGE, CHANCE] = [220, 12, 0.5];

export const intervalText = (figures, name) => figures.intervals[name]?.map(fixed).join(" to ");

/** The figures that candidates are chosen by. Test figures never order the list. */
const choosing = (model) => model.inner ?? model.validation;

export function leaderboard({ models, best }) {
  const ranked = models.toSorted((a, b) => (b.name === best) - (a.name === best) || choosing(b).auc - choosing(a).auc);
  const candidates = ranked.filter((model) => !model.baseline || model.name === best);
  const baselines = ranked.filter((model) => !candidates.includes(model));
  const bounds = models.flatMap(({ test }) => test.intervals.auc ?? []);
  const basis = models[0].inner ? "Out-of-fold AUC" : "Validation AUC";
  const columns = columnsFor(best, basis, axis(...extent([CHANCE, ...bounds]), { wanted: 5, smallestStep: 0.05 }));
  const body = el("tbody", {}, bodyRows(columns, candidates.slice(0, CANDIDATES_SHOWN)));
  const all = button(`Show all ${candidates.length} candidates`, () => {
    fill(body, bodyRows(columns, candidates)).closest(".scrolling").focus();
    all.remove();
  });
  const rows = [
    el("thead", {}, headerRow(columns)),
    body,
    el("tbody", { class: "baselines" }, bodyRows(columns, baselines)),
  ];
  return [
    scrolling("Leaderboard", el("table", { class: "leaderboard" }, rows)),
    hint(`The test rows played no part in the choice, or in “${basis}”. The dashed line is chance.`),
    candidates.length > CANDIDATES_SHOWN && all,
  ];
}

function columnsFor(best, basis, range) {
  const x = scale(range, EDGE, WIDTH - EDGE);
  const name = (model) => [model.name, model.name === best && tag("chosen"), model.baseline && tag("baseline")];
  const tested = (title, metric) => ({
    title,
    numeric: true,
    value: ({ test }) => el("span", { title: intervalText(test, metric) }, fixed(test[metric])),
  });
  const ticks = range.ticks.map((tick) => svg("text", { x: x(tick), y: 12, "text-anchor": "middle" }, tick));
  return [
    { title: "Model", value: name },
    { title: "Features", value: (model) => count(model.features), numeric: true },
    { title: basis, value: (model) => fixed(choosing(model).auc), numeric: true },
    {
      title: "Test AUC (95% interval)",
      value: ({ test }) => [el("strong", {}, fixed(test.auc)), " ", el("small", {}, intervalText(test, "auc"))],
    },
    { title: strip(16, ticks), value: ({ test }) => interval(test, x) },
    tested("Sensitivity", "sensitivity"),
    tested("Specificity", "specificity"),
    tested("Logloss", "logloss"),
  ];
}

const strip = (height, marks) =>
  svg("svg", { class: "chart strip", width: WIDTH, height, "aria-hidden": "true" }, marks);

function interval({ auc, intervals }, x) {
  const [low, high] = intervals.auc ?? [];
  return strip(36, [
    svg("line", { class: "reference", x1: x(CHANCE), x2: x(CHANCE), y1: 0, y2: 36 }),
    intervals.auc && svg("line", { class: "interval", x1: x(low), x2: x(high), y1: 18, y2: 18 }),
    intervals.auc && svg("circle", { cx: x(auc), cy: 18, r: 4 }),
  ]);
}
