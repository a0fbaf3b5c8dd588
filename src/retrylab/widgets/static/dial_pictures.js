// The pictures of the puzzles that have settings: one client's calls, a herd, a server's traffic, or a log.

import { html, svg } from "./dom.js";
import { unpack } from "./stampede.js";
import { ticks, timeline } from "./timeline.js";

/**
 * @typedef {{label: string, outage: number, calls: number[]}} Calls
 * @typedef {{edges: number[], sent: number[], served: number[], outage: [number, number]}} Traffic
 * @typedef {object} Picture
 * @property {string} caption
 * @property {Calls[]} [calls]
 * @property {Parameters<typeof unpack>[0]} [run]
 * @property {number} [most]
 * @property {Traffic} [traffic]
 * @property {string} [text]
 */

const [WIDTH, LEFT, RIGHT] = [340, 24, 322];

/**
 * Return a function from a time to its place across the picture, and the axis to draw at the height `y`.
 * @param {number} end
 * @param {number} y
 * @returns {[(time: number) => number, SVGElement]}
 */
function timeAxis(end, y) {
  const x = (/** @type {number} */ time) => LEFT + (time / end) * (RIGHT - LEFT);
  const labels = ticks(end).map((tick) => svg("text", { x: x(tick), y: y + 14, "text-anchor": "middle" }, `${tick.toLocaleString("en")} s`));
  return [x, svg("g", {}, svg("path", { class: "rl-axis", d: `M${LEFT} ${y}H${RIGHT}` }), labels)];
}

/**
 * Draw one client's calls on a time axis, with the outage behind them.
 * @param {Calls} row
 */
function oneClient({ label, outage, calls }) {
  const last = calls.at(-1) ?? 0;
  const [x, axis] = timeAxis(last * 1.03, 50);
  const failures = new Set(calls.slice(0, -1).map((time) => `M${x(time).toFixed(1)} 50V30`));
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} 76`, role: "img", "aria-label": `${label}: ${calls.length} calls, and the last is at ${last} s` },
    svg("text", { x: LEFT, y: 14, class: "rl-strong" }, label),
    svg("rect", { class: "rl-outage", x: LEFT, y: 22, width: x(outage) - LEFT, height: 28 }),
    svg("path", { class: "rl-ending-0", d: [...failures].join("") }),
    svg("path", { class: "rl-ending-2", "stroke-width": 4, d: `M${x(last)} 48V22` }),
    svg("text", { x: RIGHT, y: 14, "text-anchor": "end" }, "success ▾"),
    axis,
  );
}

/**
 * Draw bars for the requests that are sent each second, and for those that succeed.
 * @param {Traffic} traffic
 */
function trafficBars({ edges, sent, served, outage }) {
  const [bottom, most] = [150, Math.max(15, ...sent)];
  const [x, axis] = timeAxis(edges.at(-1) ?? 1, bottom);
  const y = (/** @type {number} */ rate) => bottom - (rate / most) * 125;
  /** @type {(rates: number[], style: string) => SVGElement} */
  const bars = (rates, style) =>
    svg("path", { class: style, d: rates.map((rate, at) => `M${x(edges[at])} ${bottom}V${y(rate)}H${x(edges[at + 1]) - 1}V${bottom}z`).join("") });
  const summary = `In the end, ${sent.at(-1)} requests are sent each second, and ${served.at(-1)} succeed`;
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} 170`, role: "img", "aria-label": summary },
    svg("rect", { class: "rl-outage", x: x(outage[0]), y: 22, width: x(outage[1]) - x(outage[0]), height: bottom - 22 }),
    bars(sent, "rl-state-2"),
    bars(served, "rl-state-3"),
    svg("text", { x: LEFT, y: 14, class: "rl-strong" }, "requests each second"),
    ticks(most).map((tick) => svg("text", { x: LEFT - 4, y: y(tick) + 4, "text-anchor": "end" }, tick)),
    axis,
  );
}

/**
 * Draw whichever pictures a result has, and its caption.
 * @param {Picture} data
 */
export function picture({ caption, calls, run, most, traffic, text }) {
  return [
    calls?.map(oneClient),
    run && timeline(unpack(run), most ?? 1, false),
    traffic && trafficBars(traffic),
    text && html("pre", { class: "rl-box" }, text),
    html("p", { class: "rl-remark" }, caption),
  ];
}
