// Runs a cell once its notebook has a kernel. JupyterLab alone ignores a cell that is run while the kernel is starting.

import { lab } from "./lab.js";

/**
 * Wait until the notebook has a kernel, and then run the cell.
 * @param {import("@jupyterlab/notebook").INotebookCellExecutor.IRunCellOptions} options
 */
export async function runCell(options) {
  const session = options.sessionContext;
  if (options.cell.model.type === "code" && session && !session.isReady) {
    await session.ready;
  }
  return lab.runCell(options);
}
