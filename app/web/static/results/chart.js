// The axes that charts are drawn on.

import { svg } from "../dom.js";

const MARGIN = { left: 48, right: 14, top: 10, bottom: 38 };

/** `{ticks, low, high}`: round values about `wanted` steps apart, on a range that holds the data's. */
export function axis(least, most, { wanted = 4, smallestStep = 1e-4 } = {}) {
  const rough = Math.max((most - least) / wanted, smallestStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= rough);
  const first = Math.floor(least / step);
  const length = Math.max(1, Math.ceil(most / step) - first) + 1;
  const ticks = Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
  return { ticks, low: ticks[0], high: ticks.at(-1) };
}

export const scale =
  ({ low, high }, from, to) =>
  (value) =>
    from + ((value - low) / (high - low)) * (to - from);

/** `across` and `up` are axes. `draw(x, y)` gets their scales and returns the marks. */
export function chart({ label, width, height, across, up, acrossTitle }, draw) {
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const [x, y] = [scale(across, MARGIN.left, right), scale(up, bottom, MARGIN.top)];
  const text = (content, left, top, anchor) => svg("text", { x: left, y: top, "text-anchor": anchor }, content);
  return svg(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    up.ticks.map((tick) => [
      svg("line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(tick), y2: y(tick) }),
      text(tick, MARGIN.left - 6, y(tick) + 4, "end"),
    ]),
    across.ticks.map((tick) => text(tick, x(tick), bottom + 16, "middle")),
    text(acrossTitle, (MARGIN.left + right) / 2, height - 4, "middle"),
    draw(x, y),
  );
}

/** The least and the greatest, without spreading a long list into arguments. */
export const extent = (values) =>
  values.reduce(([least, most], value) => [Math.min(least, value), Math.max(most, value)], [Infinity, -Infinity]);
