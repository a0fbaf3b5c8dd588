// The place where a learner repairs a puzzle's code.

import { button, html, prose } from "./dom.js";

/**
 * @typedef {object} Repair
 * @property {string} original
 * @property {string} draft
 * @property {boolean} is_edited
 * @property {string} job
 * @property {string[]} hints
 * @property {string} answer
 * @property {string} notice
 * @property {boolean} was_won
 * @property {boolean} was_repaired
 * @property {boolean} [is_recorded] If so, no code can be run, and the only other version is the puzzle's own repair.
 */

const INDENT = "    ";

/**
 * Draw the code box, with its buttons and the hints that have been asked for.
 * @param {Repair} repair
 * @param {number} hintsShown One more than there are hints means the answer too.
 */
export function editor(repair, hintsShown) {
  const rows = Math.max(repair.draft.split("\n").length + 2, 6);
  const typing = { spellcheck: "false", autocapitalize: "off", autocomplete: "off", autocorrect: "off", wrap: "off" };
  const showsAnswer = hintsShown > repair.hints.length;
  return html(
    "section",
    { class: "rl-box rl-editor", "aria-label": "Repair the code" },
    html("strong", {}, "Repair the code"),
    html("p", {}, prose(`Change it so that no moves can break it. It must still ${repair.job}.`)),
    html("textarea", { ...typing, rows, "data-keep": true, "aria-label": "The code" }, repair.draft),
    html("p", { class: "rl-remark" }, "This code cannot use names from the notebook. Tab indents, and Shift+Enter plays. To leave the box, press Esc and then Tab."),
    html("p", { class: "rl-warning", role: "alert" }, repair.notice),
    html(
      "div",
      { class: "rl-buttons" },
      button("Play this code", "edit", { isMain: true }),
      button(hintsShown < repair.hints.length ? "Hint for the repair" : "Show a repair", "repair-hint", {
        whyNot: showsAnswer && "A repair is shown below.",
      }),
      button("Play the original", "original", { whyNot: !repair.is_edited && "You are playing the original." }),
    ),
    html(
      "div",
      { role: "status" },
      repair.hints.slice(0, hintsShown).map((hint) => html("p", { class: "rl-hint" }, prose(hint))),
      showsAnswer && html("pre", { class: "rl-hint" }, repair.answer),
    ),
  );
}

/**
 * Replace the selection, in the one way that keeps the browser's own undo.
 * @param {string} text
 */
function type(text) {
  document.execCommand(text ? "insertText" : "delete", false, text);
}

/**
 * Move the selected lines one level to the right, or to the left.
 * @param {HTMLTextAreaElement} box
 * @param {boolean} goesLeft
 */
function indent(box, goesLeft) {
  const { value, selectionStart: from, selectionEnd: to } = box;
  if (from === to && !goesLeft) {
    return type(INDENT);
  }
  const start = value.lastIndexOf("\n", from - 1) + 1;
  const end = `${value}\n`.indexOf("\n", to > from && value[to - 1] === "\n" ? to - 1 : to);
  const lines = value.slice(start, end);
  const moved = goesLeft ? lines.replace(/^ {1,4}/gm, "") : lines.replace(/^/gm, INDENT);
  if (moved !== lines) {
    box.setSelectionRange(start, end);
    type(moved);
    const caret = Math.max(start, from + moved.length - lines.length);
    box.setSelectionRange(from === to ? caret : start, from === to ? caret : start + moved.length);
  }
}

/**
 * Give the code box inside `element` the keys of a small editor.
 * @param {HTMLElement} element
 * @param {() => void} play
 */
export function handleKeys(element, play) {
  let mayLeave = false;
  element.addEventListener("keydown", (event) => {
    const box = event.target;
    if (!(box instanceof HTMLTextAreaElement) || event.isComposing || event.key === "Shift") {
      return;
    }
    const isLeaving = mayLeave;
    mayLeave = event.key === "Escape";
    if (event.key === "Tab" && !isLeaving) {
      indent(box, event.shiftKey);
    } else if (event.key === "Enter" && (event.shiftKey || event.ctrlKey || event.metaKey)) {
      play();
    } else if (event.key === "Enter") {
      const before = box.value.slice(0, box.selectionStart).split("\n").at(-1) ?? "";
      type(`\n${before.match(/^ */)?.[0]}${/(:|\bthen|\bdo)\s*$/.test(before) ? INDENT : ""}`);
    } else {
      return;
    }
    event.preventDefault();
  });
}
