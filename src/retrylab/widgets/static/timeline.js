// Draws a whole stampede: a row of attempts for each client, and the server's load below them.

import { svg } from "./dom.js";

const [WIDTH, HEIGHT, LEFT, RIGHT] = [340, 214, 44, 326];
const [ROWS_TOP, ROWS_BOTTOM, LOAD_TOP, LOAD_BOTTOM] = [4, 110, 124, 176];
const MOST_ROWS = 80;

/**
 * Return how far across the picture a time is, from 0 to 1.
 * @param {import("./stampede.js").Run} run
 * @param {number} time
 */
export function shareAcross(run, time) {
  return (LEFT + Math.min(time / run.horizon, 1) * (RIGHT - LEFT)) / WIDTH;
}

/**
 * Draw a row of attempts for each client. Of a large herd, only an even sample is drawn.
 * @param {import("./stampede.js").Run} run
 */
function rows(run) {
  const every = Math.ceil(run.clients / MOST_ROWS);
  const thickness = Math.min((((ROWS_BOTTOM - ROWS_TOP) * every) / run.clients) * 0.75, 3);
  const lines = [new Set(), new Set(), new Set()];
  run.client.forEach((client, attempt) => {
    const rank = run.rank[client];
    if (rank % every === 0) {
      const y = ROWS_TOP + ((rank + 0.5) / run.clients) * (ROWS_BOTTOM - ROWS_TOP);
      const [from, to] = [run.start, run.end].map((times) => Math.round(shareAcross(run, times[attempt]) * WIDTH * 4) / 4);
      lines[run.ending[attempt]].add(`M${from} ${Math.round(y * 10) / 10}H${to}`);
    }
  });
  const widths = [thickness * 0.8, thickness, 3];
  return lines.map((each, ending) => svg("path", { class: `rl-ending-${ending}`, "stroke-width": widths[ending], d: [...each].join("") }));
}

/**
 * Draw the server's load over time, with a line at its capacity.
 * @param {import("./stampede.js").Run} run
 * @param {number} most
 */
function load(run, most) {
  const y = (/** @type {number} */ value) => (LOAD_BOTTOM - (value / most) * (LOAD_BOTTOM - LOAD_TOP)).toFixed(1);
  const width = ((RIGHT - LEFT) * (run.span / run.horizon)) / run.peaks.length;
  /** @type {(limit: number, style: string) => SVGElement} */
  const area = (limit, style) => {
    const steps = Array.from(run.peaks, (peak) => `V${y(Math.min(peak, limit))}h${width}`).join("");
    return svg("path", { class: style, d: `M${LEFT} ${LOAD_BOTTOM}${steps}V${LOAD_BOTTOM}z` });
  };
  const limit = svg("path", { class: "rl-limit", d: `M${LEFT} ${y(run.capacity)}H${RIGHT}` });
  return [area(Infinity, "rl-overload"), area(run.capacity, "rl-load"), limit];
}

/**
 * Return up to seven round numbers from 0 to `end`, for the labels of an axis.
 * @param {number} end
 */
export function ticks(end) {
  const power = 10 ** Math.floor(Math.log10(end / 5));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => end / each <= 6) ?? power;
  return Array.from({ length: Math.floor(end / step) + 1 }, (_, index) => index * step);
}

/**
 * Draw the clients' attempts and the server's load on one time axis.
 * @param {import("./stampede.js").Run} run
 * @param {number} most The top of the load's axis.
 * @param {boolean} hasOwnScale
 */
export function timeline(run, most, hasOwnScale) {
  const x = (/** @type {number} */ time) => shareAcross(run, time) * WIDTH;
  const { size, name } = run.unit;
  const middle = { "text-anchor": "middle" };
  /** @type {(y: number, text: string) => SVGElement} */
  const upright = (y, text) => svg("text", { ...middle, x: -y, y: 16, transform: "rotate(-90)" }, text);
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": run.summary },
    svg("rect", { class: "rl-outage", x: LEFT, y: ROWS_TOP, width: x(run.outage) - LEFT, height: LOAD_BOTTOM - ROWS_TOP }),
    rows(run),
    load(run, most),
    svg("path", { class: "rl-axis", d: `M${LEFT} ${LOAD_BOTTOM}H${RIGHT}` }),
    svg("g", {}, ticks(run.horizon / size).map((tick) => svg("text", { ...middle, x: x(tick * size), y: LOAD_BOTTOM + 15 }, tick.toLocaleString("en")))),
    svg(
      "text",
      { ...middle, x: (LEFT + RIGHT) / 2, y: LOAD_BOTTOM + 31 },
      hasOwnScale ? `${name}, on this side's own scale` : `${name} (the grey band is the outage)`,
    ),
    svg("text", { x: LEFT - 4, y: LOAD_TOP + 10, "text-anchor": "end" }, most),
    upright((ROWS_TOP + ROWS_BOTTOM) / 2 - 4, "clients"),
    upright((LOAD_TOP + LOAD_BOTTOM) / 2, "load"),
  );
}
