// What a game says under its board: a win, an ending with no win, or what a search found.

import { button, counted, html, prose } from "./dom.js";

/** @typedef {import("./game.js").View} View */

/**
 * Draw a coloured box with a heading.
 * @param {"good" | "bad" | "plain"} tone
 * @param {string} heading
 * @param {import("./dom.js").Child[]} children
 */
function box(tone, heading, ...children) {
  return html("div", { class: `rl-box rl-${tone}` }, html("strong", {}, heading), children);
}

/** @param {string | import("./dom.js").Child[]} content */
const paragraph = (content) => html("p", {}, typeof content === "string" ? prose(content) : content);

/**
 * Draw the button or the advice that leads from a win to the repair.
 * @param {View["repair"]} repair
 */
function wayToRepair(repair) {
  if (!repair) {
    return paragraph("To repair it, change your code in the notebook, and run the cells again.");
  }
  return repair.is_recorded
    ? [paragraph("How would you repair it? Decide, and then try to break ours."), button("Play the repair", "edit", { isMain: true })]
    : button("Repair the code", "open-editor", { isMain: true });
}

/**
 * Draw the box that says that the code has been broken.
 * @param {View} view
 * @param {boolean} isEditing
 */
function win({ briefing, moves, scene, repair }, isEditing) {
  const count = counted(moves.length, "move");
  if (repair?.is_edited) {
    return box("bad", `✕ Your version breaks too, in ${count}.`, paragraph("Change the code below, and play again."));
  }
  const par = briefing.par === moves.length ? " Nobody can do it in fewer." : "";
  const states = [html("code", {}, scene.state), ". Clean runs leave ", html("code", {}, scene.clean_state), "."];
  return box(
    "good",
    `✓ You broke it, in ${count}.${par}`,
    briefing.what_happened && paragraph(briefing.what_happened),
    briefing.shows_state && paragraph(["It ended as ", states]),
    !isEditing && wayToRepair(repair),
  );
}

/**
 * Draw how the game has ended, or nothing if it goes on.
 * @param {View} view
 * @param {boolean} isEditing
 */
export function ending(view, isEditing) {
  const { scene } = view;
  if (scene.won) {
    return win(view, isEditing);
  }
  if (scene.message) {
    return box("bad", "! Something is wrong.", html("pre", {}, scene.message));
  }
  const again = paragraph("Nothing broke this time. Press Undo or Restart, and try other moves.");
  return scene.is_over && box("plain", "Everything has finished, and the goal is not met.", again);
}

/**
 * Draw a search's progress or its result. Before any search, draw the button that starts one.
 * @param {View} view
 * @param {number | null} progress How many positions a running search has tried.
 */
export function searchResult({ search, scene, repair }, progress) {
  if (progress !== null) {
    return box("plain", "Trying every order of moves…", progress > 0 && paragraph(`${counted(progress, "position")} so far.`));
  }
  if (!search) {
    const offer = button("Try every order for me", "search", { isMain: Boolean(repair) });
    return html("p", { class: "rl-buttons" }, offer);
  }
  if (search.doubt) {
    return box("plain", "? The search cannot say whether this is safe.", html("pre", {}, search.doubt === scene.message ? "Fix the problem above first." : search.doubt));
  }
  if (search.moves) {
    const heading = `✕ It can ${repair ? "still " : ""}be broken, in ${counted(search.moves.length, "move")}.`;
    return box("bad", heading, paragraph("Try to find them, or watch them."), button("Show me", "show"));
  }
  const tried = `Every order of moves was tried, with ${scene.allows}. The search reached ${counted(search.positions, "position")}, and none meets the goal.`;
  return box("good", "✓ No moves break this.", paragraph(tried));
}
