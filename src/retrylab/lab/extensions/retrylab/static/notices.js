// Messages about saving. They appear in a corner and never take the keyboard, as a dialog would.
//
// JupyterLab's own notifications will not do, because it fetches their code from the server when the first one is due.

import { ask, causeOf, element, openAt } from "./lab.js";

/**
 * @typedef {{number?: number, file?: string}} Kept A version in the history, or a file beside the original.
 * @typedef {{label: string, run: () => unknown}} Action
 */

const corner = element("div", "", { className: "retrylab-notices" });
/** @type {Map<string, {node: HTMLElement, text: string}>} */
const showing = new Map();

/**
 * Show a warning until it is closed or withdrawn. It takes the place of an earlier one on the same subject.
 * @param {string} subject
 * @param {string} text
 * @param {Action[]} actions
 */
export function warn(subject, text, actions = []) {
  if (showing.get(subject)?.text === text) {
    return;
  }
  withdraw(subject);
  const node = element("div", "", { className: "retrylab-notice", role: "alert" });
  node.append(element("p", text));
  for (const { label, run } of [...actions, { label: "Close", run: () => node.remove() }]) {
    // A click leaves the keyboard where it was.
    node.append(element("button", label, { onclick: run, onmousedown: () => false }));
  }
  showing.set(subject, { node, text });
  corner.append(node);
  document.body.append(corner);
}

/**
 * Remove the warning on this subject, if one is showing.
 * @param {string} subject
 */
export function withdraw(subject) {
  showing.get(subject)?.node.remove();
  showing.delete(subject);
}

/**
 * Tell the learner that some text is not in the file, and offer to open the version that holds it.
 * @param {import("./lab.js").App} app
 * @param {string} path
 * @param {Kept} kept
 * @param {string} text
 */
export function offerVersion(app, path, kept, text) {
  const subject = JSON.stringify([path, kept.number, kept.file]);
  if (kept.file) {
    warn(subject, `${text} What was there is kept beside it, as ${kept.file}.`);
    return;
  }
  const run = async () => {
    try {
      const copy = await ask("copy", { path, number: kept.number });
      withdraw(subject);
      await openAt(app, copy.path, copy.cell, { mode: "split-right" });
    } catch (error) {
      warn("opening a version", causeOf(error));
    }
  };
  const advice = `That text is kept, as version ${kept.number}. Open it, and copy what you want into your own file.`;
  warn(subject, `${text} ${advice}`, [{ label: "Open that version", run }]);
}
