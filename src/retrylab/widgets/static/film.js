// Draws a recorded failure, one step at a time.

import { board } from "./board.js";
import { button, html } from "./dom.js";

/**
 * @typedef {Parameters<typeof board>[0] & {event: string, changes: string[]}} Frame
 * @typedef {{title: string, finding: string, scenes: Frame[]}} Film
 */

/**
 * Draw the step with this index, and the buttons that lead to the others.
 * @param {Film} film
 * @param {number} index
 */
export function frame({ title, finding, scenes }, index) {
  const [scene, last] = [scenes[index], scenes.length - 1];
  const atStart = index === 0 && "This is the first step.";
  const atEnd = index === last && "This is the last step.";
  return [
    html("p", { class: "rl-title" }, title),
    html(
      "div",
      { class: "rl-bar" },
      html(
        "span",
        { class: "rl-buttons" },
        button("First", "frame:0", { whyNot: atStart }),
        button("Back", `frame:${index - 1}`, { whyNot: atStart }),
        button("Next", `frame:${index + 1}`, { whyNot: atEnd, isMain: true }),
        button("Last", `frame:${last}`, { whyNot: atEnd }),
      ),
      html("span", {}, `Step ${index + 1} of ${scenes.length}`),
    ),
    html("p", { class: "rl-event", role: "status" }, [scene.event, ...scene.changes].join(" ")),
    board(scene, () => null, false),
    atEnd && html("div", { class: "rl-box rl-bad" }, html("strong", {}, "What the check found"), html("pre", {}, finding)),
  ];
}
