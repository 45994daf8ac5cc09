// A line chart over the seconds of a test.
import { createSVGElement, h, setChildren } from "../lib/dom.js";
import { createCard } from "../lib/widgets.js";

const [width, height, left, right, top, bottom] = [400, 170, 52, 14, 10, 22];

/** A round number at or above a value, whose half is round too. @param {number} value */
function roundUpScale(value) {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return unit * ([2, 4, 6, 8].find((n) => n * unit >= value) ?? 10);
}

/** @param {number} seconds */
const formatElapsed = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.round(seconds % 60)).padStart(2, "0")}`;

/**
 * @param {string} title @param {number[]} times @param {(value: number) => string} format
 * @param {{name: string, tone: string, values: number[]}[]} series
 */
export function createChart(title, times, format, series) {
  const [end, peak] = [Math.max(2, 2 * Math.ceil((times.at(-1) ?? 0) / 2)), roundUpScale(Math.max(0, ...series.flatMap((s) => s.values)))];
  const x = (/** @type {number} */ time) => left + (time / end) * (width - left - right);
  const y = (/** @type {number} */ value) => height - bottom - (value / peak) * (height - top - bottom);
  const grid = [0, 0.5, 1].flatMap((part) => [
    createSVGElement("line", { x1: left, x2: width - right, y1: y(part * peak), y2: y(part * peak) }),
    createSVGElement("text", { x: left - 8, y: y(part * peak) + 4, "text-anchor": "end" }, format(part * peak)),
    createSVGElement("text", { x: x(part * end), y: height - 6, "text-anchor": "middle" }, formatElapsed(part * end)),
  ]);
  const lines = series.toReversed().map((s) => {
    const points = times.map((time, i) => `${x(time)},${y(s.values[i] ?? 0)}`);
    const tip = createSVGElement("circle", { cx: x(times.at(-1) ?? 0), cy: y(s.values.at(-1) ?? 0), r: 3 });
    return createSVGElement("g", { class: s.tone }, createSVGElement("polyline", { points: points.join(" ") }), tip);
  });
  const legend = h("div", "row legend");
  /** @param {number} i the point whose values are named, if any */
  const name = (i) =>
    setChildren(
      legend,
      series.map((s) => h("span", s.tone, i < 0 ? s.name : `${s.name} ${format(s.values[i] ?? 0)}`)),
    );
  const picture = createSVGElement(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    ...grid,
    ...(times.length ? lines : []),
  );
  picture.onpointermove = ({ clientX }) => {
    const box = picture.getBoundingClientRect();
    name(times.findIndex((time) => x(time) >= ((clientX - box.left) / box.width) * width));
  };
  picture.onpointerleave = () => name(-1);
  name(-1);
  return createCard(title, legend, picture);
}
