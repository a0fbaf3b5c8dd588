// A question with a button for each choice. Until it is answered or skipped, it covers the cells that would tell.

import { button, html, onPress, patch, prose } from "./dom.js";

/**
 * @typedef {{letter: string, text: string, reply: string, is_right: boolean}} Choice
 * @typedef {{question: string, choices: Choice[], chosen: string | null, notice: string, is_recorded?: boolean}} View
 */

/**
 * Draw the button of one choice. After an answer, it also shows whether the choice is right.
 * @param {Choice} choice
 * @param {View} view
 */
function choiceButton({ letter, text, is_right }, { chosen }) {
  const isMine = letter === chosen;
  const marks = chosen ? [is_right && "✓ right", isMine && "your answer"].filter(Boolean).join(", ") : "";
  const look = chosen && (is_right ? "rl-good" : isMine && "rl-bad");
  const attributes = { type: "button", class: look, "data-action": letter, "aria-pressed": String(isMine) };
  return html("button", attributes, html("strong", {}, `${letter})`), html("span", {}, prose(text)), html("em", {}, marks));
}

/**
 * Draw a box that explains why one choice is right or wrong.
 * @param {Choice} choice
 * @param {string} heading
 */
function reply(choice, heading) {
  const look = choice.is_right ? "rl-good" : "rl-bad";
  return html("div", { class: `rl-box ${look}` }, html("strong", {}, heading), html("p", {}, prose(choice.reply)));
}

/**
 * Draw the explanation of the right choice, after that of a wrong one that was picked.
 * @param {View} view
 * @param {string | null} reading The choice whose reply was last asked for.
 */
function replies({ choices, chosen, is_recorded }, reading) {
  const right = /** @type {Choice} */ (choices.find((each) => each.is_right));
  const shown = choices.find((each) => each.letter === (reading ?? chosen)) ?? right;
  const verdict = shown.letter === chosen ? "✕ Not quite." : `Why not (${shown.letter})?`;
  return [
    shown !== right && reply(shown, verdict),
    reply(right, right.letter === chosen ? "✓ Right." : `The answer is (${right.letter}).`),
    html("p", { class: "rl-remark" }, is_recorded ? "Now see it for yourself, below." : "Now run the next cell, and see it for yourself."),
  ];
}

/**
 * Start a prediction's screen inside `element`.
 * @type {import("./dom.js").Mount}
 */
export function mount(element, ask) {
  /** @type {View} */
  let view;
  /** @type {string | null} */
  let reading = null;
  let isSkipped = false;

  function draw() {
    const isOpen = !view.chosen && !isSkipped;
    element.classList.toggle("rl-unanswered", isOpen);
    const fresh = html(
      "div",
      {},
      html("p", { class: "rl-goal" }, html("strong", {}, "Predict. "), prose(view.question)),
      html("div", { class: "rl-choices", role: "group", "aria-label": "Choices" }, view.choices.map((each) => choiceButton(each, view))),
      html("div", { role: "status" }, view.chosen && replies(view, reading)),
      html("p", { class: "rl-warning" }, view.notice),
      isOpen && html("p", { class: "rl-buttons rl-remark" }, view.is_recorded ? "The result is hidden until you answer." : "The next cells are covered until you answer.", button("Skip", "skip")),
    );
    patch(element, fresh);
  }

  element.classList.add("rl-framed");
  element.tabIndex = -1;
  onPress(element, (action) => {
    if (action === "skip") {
      isSkipped = true;
      element.focus({ preventScroll: true });
    } else if (view.chosen) {
      reading = action;
    } else {
      void ask({ letter: action });
    }
    draw();
  });
  return {
    show(next) {
      view = next;
      draw();
    },
  };
}
