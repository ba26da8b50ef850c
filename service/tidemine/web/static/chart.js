// A line chart of support against time, which reads out the point under the pointer.

import { set, svg } from "./dom.js";
import { moment, percent } from "./format.js";

const MARGIN = { left: 44, right: 6, top: 8, bottom: 20 };

const reading = ({ support, least }) =>
  support === null ? `under ${percent(least)}` : percent(support);
const text = (x, y, anchor, words, more) =>
  svg("text", { x, y, "text-anchor": anchor, ...more }, words);

export class Chart {
  #node;
  #points = [];
  #pointer = null;

  constructor(node) {
    this.#node = node;
    const point = (x) => {
      this.#pointer = x;
      this.show(this.#points);
    };
    node.addEventListener("pointermove", (event) =>
      point(event.clientX - node.getBoundingClientRect().left),
    );
    node.addEventListener("pointerleave", () => point(null));
  }

  /** Points are {time, support, least}, in time order. Support is null where it was under `least`. */
  show(points) {
    this.#points = points;
    if (!points.length) return this.#node.replaceChildren();
    const frame = frameOf(points, this.#node.getBoundingClientRect());
    this.#node.replaceChildren(...axes(frame), ...curves(points, frame), ...this.#marker(frame));
    set(this.#node, {
      "aria-label": `Support went from ${reading(points[0])} to ${reading(points.at(-1))}`,
    });
  }

  #marker({ x, y, right, length }) {
    const distance = (point) => Math.abs(x(point.time) - (this.#pointer ?? right));
    const point = this.#points.reduce((best, other) =>
      distance(other) <= distance(best) ? other : best,
    );
    const words = `${moment(point.time, length)}: ${reading(point)}`;
    return [
      point.support !== null && svg("circle", { cx: x(point.time), cy: y(point.support), r: 4 }),
      this.#pointer !== null &&
        text(MARGIN.left + 6, MARGIN.top + 14, "start", words, { class: "reading" }),
    ].filter(Boolean);
  }
}

function frameOf(points, { width, height }) {
  const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  const [start, length] = [points[0].time, points.at(-1).time - points[0].time];
  const ticks = roundTicks(Math.max(...points.map(({ support, least }) => support ?? least)));
  const x = (time) => (length ? left + ((time - start) / length) * (right - left) : right);
  const y = (support) => bottom - (support / ticks.at(-1)) * (bottom - MARGIN.top);
  return { left, right, bottom, start, length, ticks, x, y };
}

function axes({ left, right, bottom, start, length, ticks, x, y }) {
  const dates = length
    ? { start, middle: start + length / 2, end: start + length }
    : { end: start };
  return [
    ...ticks.map((tick) => svg("path", { class: "grid", d: `M${left} ${y(tick)}H${right}` })),
    ...ticks.map((tick) => text(left - 6, y(tick) + 4, "end", percent(tick))),
    ...Object.entries(dates).map(([anchor, time]) =>
      text(x(time), bottom + 16, anchor, moment(time, length)),
    ),
  ];
}

/** Where the support is not known, a band up to the threshold shows where it must have been. */
function curves(points, { bottom, x, y }) {
  const line = (run, field) =>
    `M${run.map((point) => `${x(point.time)} ${y(point[field])}`).join("L")}`;
  const area = (kind, run, field) =>
    svg("path", { class: kind, d: `${line(run, field)}V${bottom}H${x(run[0].time)}Z` });
  const runs = [];
  for (const point of points) {
    if (runs.length && (runs.at(-1)[0].support === null) === (point.support === null))
      runs.at(-1).push(point);
    else runs.push([point]);
  }
  const band = (run, at) => {
    const whole = [runs[at - 1]?.at(-1), ...run, runs[at + 1]?.[0]].filter(Boolean);
    const [from, to, top] = [x(whole[0].time), x(whole.at(-1).time), y(run[0].least)];
    const label = text((from + to) / 2, top - 5, "middle", "below the line");
    return [area("unknown", whole, "least"), ...(to - from > 100 ? [label] : [])];
  };
  const shapes = runs.flatMap((run, at) =>
    run[0].support === null
      ? band(run, at)
      : [
          area("area", run, "support"),
          svg("path", { class: "curve", d: `${line(run, "support")}h0` }),
        ],
  );
  return [svg("path", { class: "least", d: line(points, "least") }), ...shapes];
}

/** Up to five round values, from 0 to just above `highest`. */
function roundTicks(highest) {
  const rough = (highest || 0.01) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 2.5, 5, 10]
    .map((factor) => factor * power)
    .find((size) => size >= rough * 0.999);
  return Array.from({ length: Math.ceil((rough * 4) / step - 0.01) + 1 }, (_, at) => at * step);
}
