// Keeping each course map up to date, even when the answer passed in another notebook or on another day.

import { ask, lab } from "./lab.js";

/**
 * Replace each course map in a notebook's outputs with the server's present one.
 * @param {import("@jupyterlab/notebook").NotebookPanel} panel
 */
async function refresh(panel) {
  await panel.context.ready;
  for (const cell of [...(panel.model?.cells ?? [])].filter((each) => each.type === "code")) {
    const { outputs } = /** @type {import("@jupyterlab/cells").ICodeCellModel} */ (cell);
    for (let index = 0; index < outputs.length; index++) {
      const output = outputs.get(index);
      const top = /** @type {{map?: string} | undefined} */ (output.metadata.retrylab)?.map;
      if (top === undefined) {
        continue;
      }
      const { html } = await ask(`map?top=${encodeURIComponent(top)}`);
      if (outputs.get(index) === output && output.data["text/html"] !== html) {
        outputs.set(index, { ...output.toJSON(), data: { "text/html": html } });
      }
    }
  }
}

/**
 * Refresh the visible maps whenever a cell has run, or a notebook or the window gets the focus.
 * @param {import("@jupyterlab/notebook").INotebookTracker} notebooks
 */
export function keepMapsFresh(notebooks) {
  const refreshVisible = () => {
    notebooks.forEach((panel) => {
      if (panel.isVisible) {
        refresh(panel).catch((error) => console.warn("The course map was not updated.", error));
      }
    });
  };
  const soon = () => setTimeout(refreshVisible); // A notebook becomes visible just after it becomes the current one.
  notebooks.currentChanged.connect(soon);
  lab.NotebookActions.executed.connect(soon);
  window.addEventListener("focus", soon);
}
