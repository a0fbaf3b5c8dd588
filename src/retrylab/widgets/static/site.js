// Starts every screen on a page of the site. Recorded data stands in for the Python that a notebook has.

import { mount as dials } from "./dials.js";
import { html } from "./dom.js";
import { mount as explorer } from "./explorer.js";
import { mount as game } from "./game.js";
import { mount as prediction } from "./prediction.js";
import { recordedExplorer } from "./site_explorer.js";
import { progress, remember } from "./site_progress.js";
import { recordedPuzzle } from "./site_puzzle.js";

/** @typedef {{view: () => any, act: (action: any) => unknown}} Holder It holds the state of one screen. */

/**
 * Return the holder of a prediction's state. The first answer is kept in the browser.
 * @param {string} id
 * @param {import("./prediction.js").View} question
 * @returns {Holder}
 */
function recordedPrediction(id, question) {
  return {
    view: () => ({ ...question, chosen: question.choices.find(({ text }) => text === progress().predictions[id])?.letter ?? null }),
    act({ letter }) {
      const choice = question.choices.find((each) => each.letter === letter);
      remember(({ predictions }) => choice && (predictions[id] ??= choice.text));
    },
  };
}

/** @type {Record<string, [import("./dom.js").Mount, (id: string, view: string) => Holder | Promise<Holder>]>} */
const SCREENS = {
  prediction: [prediction, (id, view) => recordedPrediction(id, JSON.parse(view))],
  game: [game, recordedPuzzle],
  dials: [dials, recordedPuzzle],
  explorer: [explorer, recordedExplorer],
};

/**
 * Start the screen that this element's data attributes name.
 * @param {HTMLElement} place
 */
async function start(place) {
  const { screen: kind = "", id = "", view = "" } = place.dataset;
  const [mount, makeHolder] = SCREENS[kind];
  const [notice, body] = [html("p", { class: "rl-notice", role: "status" }), html("div", { class: "rl-body" })];
  place.replaceChildren(html("div", { class: "rl" }, notice, body));

  /**
   * Do some work. If it fails, show the reason above the screen.
   * @param {() => unknown} work
   */
  async function attempt(work) {
    try {
      await work();
      notice.textContent = "";
    } catch (error) {
      notice.textContent = /** @type {Error} */ (error).message;
    }
  }

  await attempt(async () => {
    const holder = await makeHolder(id, view);
    let last = Promise.resolve(); // An action that loads a file must not be overtaken by the next one.
    const screen = mount(body, async (action) => {
      if (Object.keys(action).length) {
        await (last = last.then(() => attempt(() => holder.act(action)).then(() => screen.show(holder.view()))));
      }
    });
    screen.show(holder.view());
  });
}

/** Say, beside each lesson on the map, how many of its predictions and puzzles are done. */
function markTheMap() {
  for (const count of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-count]"))) {
    const kind = /** @type {"predictions" | "puzzles"} */ (count.dataset.count);
    const ids = count.dataset.ids?.split(" ") ?? [];
    const done = ids.filter((id) => id in progress()[kind]).length;
    count.textContent = `${done === ids.length ? "✓ " : ""}${kind} ${done}/${ids.length}`;
  }
}

const dark = matchMedia("(prefers-color-scheme: dark)");
const followTheTheme = () => (document.documentElement.dataset.theme = dark.matches ? "dark" : "light");
dark.addEventListener("change", followTheTheme);
followTheTheme();
for (const occasion of ["pageshow", "storage", "progress-made"]) {
  addEventListener(occasion, markTheMap);
}
/** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-screen]")).forEach(start);
