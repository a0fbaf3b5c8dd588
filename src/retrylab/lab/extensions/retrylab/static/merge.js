// Bringing into an open notebook the cells that were changed somewhere else, such as in another tab.

/**
 * @typedef {import("@jupyterlab/nbformat").ICell & {id?: string, source: string}} Cell
 * @typedef {import("@jupyterlab/notebook").INotebookModel["sharedModel"]} Notebook
 * @typedef {Map<string, string>} Texts The text of each cell, by its id.
 */

/**
 * Return the text of each cell, by its id.
 * @param {Notebook} notebook
 * @returns {Texts}
 */
export function textsOf(notebook) {
  return new Map(notebook.cells.map((cell) => [cell.id, cell.getSource()]));
}

/**
 * Take each cell that only the other side changed or added. Return false if some cell could not be taken.
 *
 * No cell is ever removed, and no cell that was edited here is touched.
 * @param {Notebook} notebook
 * @param {Cell[]} theirs
 * @param {Texts[]} seen What this tab last knew to be in the file, and then what it has sent with no reply since.
 */
export function merge(notebook, theirs, seen) {
  let whole = true;
  let position = 0;
  for (const cell of theirs) {
    const id = cell.id ?? "";
    const index = notebook.cells.findIndex((each) => each.id === id);
    const mine = notebook.cells[index];
    position = mine ? index + 1 : position;
    if (!cell.source.trim() || mine?.getSource() === cell.source || seen.some((each) => each.get(id) === cell.source)) {
      continue;
    }
    if (mine && mine.getSource() === seen[0].get(id)) {
      mine.setSource(cell.source);
    } else if (!mine && id && !seen[0].has(id)) {
      notebook.insertCell(position++, cell);
    } else {
      whole = false;
    }
  }
  return whole;
}
