// Draws every client at one moment. A client waits on the left, goes to the server, and comes back or is done.

import { svg } from "./dom.js";
import { clientsAt, DONE, DOWNLOADING, GAVE_UP, REFUSED, TIMED_OUT, WAITING } from "./stampede.js";

/** @typedef {[number, number]} Place */

const [WIDTH, HEIGHT, TOP, BOTTOM, ZONE] = [340, 166, 22, 122, 96];
const [HOME, SERVER, FINISH] = [4, 122, 240];
/** @type {Record<number, {name: string, key: Place, outline: (r: number) => string}>} */
const LOOKS = {
  [WAITING]: { name: "waiting", key: [10, 137], outline: circle },
  [TIMED_OUT]: { name: "timed out", key: [10, 156], outline: (r) => `m${-r} ${-r}h${2 * r}v${2 * r}h${-2 * r}z` },
  [DOWNLOADING]: { name: "downloading", key: [128, 137], outline: (r) => `m${-r} ${-r}h${2 * r}l${-r} ${2 * r}z` },
  [DONE]: { name: "done", key: [250, 137], outline: circle },
  [GAVE_UP]: { name: "gave up", key: [250, 156], outline: (r) => `m${-r} ${-r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}` },
};

/**
 * Return the SVG path of a circle with this radius, around the pen's position.
 * @param {number} r
 */
function circle(r) {
  return `m${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
}

/**
 * Return the place that is this share of the way from one place to another.
 * @param {Place} from
 * @param {Place} to
 * @param {number} share
 * @returns {Place}
 */
function between(from, to, share) {
  const part = Math.min(1, share);
  return [from[0] + (to[0] - from[0]) * part, from[1] + (to[1] - from[1]) * part];
}

/**
 * Draw where each client is at this time, and how many are in each state.
 * @param {import("./stampede.js").Run} run
 * @param {number} time
 * @param {number} travel The seconds that a client is shown to take on its way. With 0, each is in its place.
 */
export function herd(run, time, travel) {
  const across = Math.max(5, Math.ceil(Math.sqrt(run.clients) / 5) * 5);
  const cell = ZONE / across;
  /** @type {(left: number, index: number) => Place} */
  const slot = (left, index) => [left + ((index % across) + 0.5) * cell, BOTTOM - (Math.floor(index / across) + 0.5) * cell];

  const clients = clientsAt(run, time);
  const queue = clients.filter((each) => each.state === DOWNLOADING).map((each) => each.attempt);
  const placeInQueue = new Map(queue.sort((a, b) => a - b).map((attempt, index) => [attempt, index]));
  /** @type {Record<number, Place[]>} */
  const places = Object.fromEntries(Object.keys(LOOKS).map((state) => [state, []]));
  clients.forEach(({ state, attempt }, client) => {
    const home = slot(HOME, client);
    const resting = state === DONE || state === GAVE_UP ? slot(FINISH, run.rank[client]) : home;
    let place = resting;
    if (state === DOWNLOADING) {
      place = between(home, slot(SERVER, placeInQueue.get(attempt) ?? 0), travel ? (time - run.start[attempt]) / travel : 1);
    } else if (attempt >= 0 && travel) {
      /** @type {Place} A refused client gets only as far as the server's door. */
      const from = run.ending[attempt] === REFUSED ? [SERVER - cell, home[1]] : slot(SERVER, client % across);
      place = between(from, resting, (time - run.end[attempt]) / travel);
    }
    places[state].push(place);
  });

  const load = queue.length;
  const health = time < run.outage ? "down" : load > run.capacity ? "overloaded" : load ? "coping" : "idle";
  const isBad = health === "down" || health === "overloaded";
  const limit = BOTTOM - (run.capacity / across) * cell;
  /** @type {(state: number, spots: Place[], r: number) => SVGElement} */
  const marks = (state, spots, r) => {
    const outline = LOOKS[state].outline(Number(r.toFixed(1)));
    return svg("path", { class: `rl-state-${state}`, d: spots.map(([x, y]) => `M${x.toFixed(1)} ${y.toFixed(1)}${outline}`).join("") });
  };
  const states = Object.keys(LOOKS).map(Number);
  const counts = states.map((state) => `${places[state].length} ${LOOKS[state].name}`);
  /** @type {(left: number, text: string, style?: string) => SVGElement} */
  const heading = (left, text, style) => svg("text", { x: left + ZONE / 2, y: 14, "text-anchor": "middle", class: style }, text);
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `At ${time.toFixed(1)} s: ${counts.join(", ")}` },
    heading(HOME, "waiting"),
    heading(SERVER, `server: ${health}`, isBad ? "rl-alarm" : "rl-strong"),
    heading(FINISH, "finished"),
    [HOME, SERVER, FINISH].map((left) =>
      svg("rect", { x: left - 2, y: TOP, width: ZONE + 4, height: BOTTOM - TOP + 2, rx: 3, class: left === SERVER && isBad ? "rl-zone rl-in-trouble" : "rl-zone" }),
    ),
    svg("path", { class: "rl-limit", d: limit > TOP ? `M${SERVER - 8} ${limit}h${ZONE + 16}` : "" }),
    svg("path", { class: "rl-limit", d: `M${SERVER} 156h16` }),
    svg("text", { x: SERVER + 20, y: 160 }, `room for ${run.capacity}`),
    states.map((state) => marks(state, places[state], cell * 0.36)),
    states.map((state, index) => {
      const [x, y] = LOOKS[state].key;
      return [marks(state, [[x, y]], 4.5), svg("text", { x: x + 10, y: y + 4 }, counts[index])];
    }),
  );
}
