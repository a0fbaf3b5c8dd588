// What a visitor has answered and won. If the browser refuses storage, it lasts until the page is closed.

/**
 * @typedef {object} Progress
 * @property {number} format
 * @property {Record<string, string>} predictions The text of each first answer.
 * @property {Record<string, number>} puzzles The fewest moves of each win.
 */

const KEY = "retrylab-progress-1";
/** @type {Progress} */
let known = { format: 1, predictions: {}, puzzles: {} };

/** Return the progress, with whatever other tabs have added. */
export function progress() {
  try {
    const { predictions, puzzles } = JSON.parse(localStorage.getItem(KEY) ?? "{}");
    known = { format: 1, predictions: { ...predictions, ...known.predictions }, puzzles: { ...puzzles, ...known.puzzles } };
  } catch {
    // Storage is refused, or holds something else.
  }
  return known;
}

/**
 * Apply a change to the progress, store it, and tell the page.
 * @param {(progress: Progress) => void} change
 */
export function remember(change) {
  change(progress());
  try {
    localStorage.setItem(KEY, JSON.stringify(known));
  } catch {
    // Storage is refused, or full.
  }
  dispatchEvent(new Event("progress-made"));
}
