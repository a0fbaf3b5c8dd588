// A puzzle that is won by choosing settings. Python runs each choice, and this draws what was measured.

import { picture } from "./dial_pictures.js";
import { button, counted, html, onPress, patch, prose } from "./dom.js";

/**
 * @typedef {{name: string, meaning: string, labels: string[], label: string}} Dial
 * @typedef {{wanted: string, measured: string, is_met: boolean}} Target
 * @typedef {object} View
 * @property {Omit<import("./game.js").Briefing, "shows_state">} briefing
 * @property {string} code
 * @property {Dial[]} dials
 * @property {string[]} moves
 * @property {boolean} won
 * @property {string} notice
 * @property {Target[]} targets
 * @property {import("./dial_pictures.js").Picture} picture
 */

/**
 * Draw one setting, with a button for each of its values.
 * @param {Dial} dial
 */
function dialRow({ name, meaning, labels, label }) {
  const values = labels.map((each) => button(each, `move:${name} ${each}`, { name: `${name}: ${each}`, pressed: each === label }));
  return html(
    "div",
    { class: "rl-dial", role: "group", "aria-label": name },
    html("p", {}, html("strong", {}, name), " ", html("span", { class: "rl-remark" }, meaning)),
    html("span", { class: "rl-buttons" }, values),
  );
}

/**
 * Draw one part of the goal, with what was measured and whether that meets it.
 * @param {Target} target
 */
function targetRow({ wanted, measured, is_met }) {
  const result = html("strong", {}, `${is_met ? "✓" : "✕"} ${measured}`);
  return html("p", { class: `rl-target ${is_met ? "rl-good" : "rl-bad"}` }, html("span", {}, wanted.replaceAll(/(?<=\d) /g, "\u00a0")), result);
}

/**
 * Draw the whole puzzle: its text, its settings and the result.
 * @param {View} view
 * @param {number} hints How many are shown.
 */
function screen(view, hints) {
  const { briefing, moves } = view;
  const whyNot = !moves.length && "No move has been made yet.";
  const help = hints < briefing.hints.length ? button("Hint", "hint") : button("Show me", "show");
  const win = [html("strong", {}, `✓ You did it, in ${counted(moves.length, "move")}.`), html("p", {}, prose(briefing.what_happened))];
  return [
    html("p", { class: "rl-title" }, briefing.title),
    html("p", {}, prose(briefing.story)),
    html("p", { class: "rl-goal" }, html("strong", {}, "Goal: "), prose(briefing.goal)),
    html(
      "div",
      { class: "rl-bar" },
      html("span", { class: "rl-buttons" }, button("Undo", "undo", { whyNot }), button("Restart", "restart", { whyNot }), help),
      html("span", { class: "rl-score" }, `${counted(moves.length, "move")} · it can be done in ${briefing.par}`),
    ),
    html("div", { role: "status" }, briefing.hints.slice(0, hints).map((hint) => html("p", { class: "rl-hint" }, prose(hint)))),
    view.code && html("pre", { class: "rl-script" }, view.code),
    html(
      "div",
      { class: "rl-dials" },
      html("div", {}, view.dials.map(dialRow), html("div", { role: "status" }, view.targets.map(targetRow))),
      html("div", { class: "rl-side" }, picture(view.picture)),
    ),
    html("div", { role: "status" }, view.won && html("div", { class: "rl-box rl-good" }, win)),
    html("p", { class: "rl-warning" }, view.notice),
  ];
}

/**
 * Start the screen of a puzzle with settings inside `element`.
 * @type {import("./dom.js").Mount}
 */
export function mount(element, ask) {
  /** @type {View} */
  let view;
  let hints = 0;
  const draw = () => patch(element, html("div", {}, screen(view, hints)));

  element.classList.add("rl-framed");
  onPress(element, (action) => {
    const [name, move] = action.split(/:(.*)/);
    if (name === "hint") {
      hints++;
      draw();
    } else {
      void ask({ do: name, move });
    }
  });
  return {
    show(next) {
      view = next;
      draw();
    },
  };
}
