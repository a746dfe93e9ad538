// Learning curves: one small chart for each network.

import { button, el, fill, svg } from "../dom.js";
import { words } from "../format.js";
import { field, select } from "../forms/field.js";
import { card } from "../widgets/layout.js";
import { axis, chart, extent } from "./chart.js";

const PARTITIONS = ["training", "validation"];
const AT_A_TIME = 6;
const MOST_POINTS = 400;

/** `curves` maps a name to rows of `epoch` and `training_…` or `validation_…` figures. Returns `{element, update}`. */
export function curvesPanel(curves) {
  const charts = el("div", { class: "curves" });
  const measure = select(
    [
      ["logloss", "Logloss (lower is better)"],
      ["auc", "AUC (higher is better)"],
    ],
    { onchange: draw },
  );
  const more = button("Show earlier networks", () => draw((shown += 3 * AT_A_TIME)));
  const legend = el(
    "div",
    { class: "legend" },
    PARTITIONS.map((name) => el("span", { class: name }, words(name))),
  );
  const element = card(
    "Learning curves",
    el("div", { class: "beside" }, field("Measure", measure), legend),
    charts,
    more,
  );
  let shown = AT_A_TIME;

  function draw() {
    const all = Object.entries(curves);
    element.hidden = !all.length;
    more.hidden = all.length <= shown;
    fill(
      charts,
      all.slice(-shown).map(([name, rows]) => figure(name, rows, measure.value)),
    );
  }

  draw();
  return { element, update: (latest) => draw((curves = latest)) };
}

function figure(name, rows, wanted) {
  const every = Math.ceil(rows.length / MOST_POINTS);
  const some = rows.filter((_, index) => index % every === 0 || index === rows.length - 1);
  const measures = [...new Set(some.flatMap(Object.keys))].filter((key) => key !== "epoch").map(measureOf);
  // Pretraining has only its own loss.
  const measure = measures.includes(wanted) ? wanted : measures[0];
  const lines = PARTITIONS.map((partition) => ({
    partition,
    points: some
      .map((row) => [row.epoch, row[`${partition}_${measure}`]])
      .filter(([, value]) => Number.isFinite(value)),
  }));
  const points = lines.flatMap((line) => line.points);
  if (!points.length) return null;
  const frame = {
    label: `${name}: ${measure} by epoch`,
    width: 340,
    height: 200,
    across: axis(0, extent(points.map(([epoch]) => epoch))[1], { smallestStep: 1 }),
    up: axis(...extent(points.map(([, value]) => value))),
    acrossTitle: "Epoch",
  };
  const caption = el("figcaption", {}, name, measure !== wanted && ` (${measure})`);
  return el(
    "figure",
    {},
    caption,
    chart(frame, (x, y) => lines.map((line) => trace(line, x, y))),
  );
}

const measureOf = (key) => key.replace(/^(training|validation)_/, "");

function trace({ partition, points }, x, y) {
  if (!points.length) return null;
  const placed = points.map(([epoch, value]) => [x(epoch).toFixed(1), y(value).toFixed(1)]);
  const [cx, cy] = placed.at(-1);
  return svg(
    "g",
    { class: partition },
    svg("polyline", { points: placed.join(" ") }),
    svg("circle", { cx, cy, r: 2.5 }),
  );
}
