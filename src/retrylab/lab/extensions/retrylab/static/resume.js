// Showing the cell where the learner stopped. The server names it in the page's first address, as `?cell=ID`.

import { openAt } from "./lab.js";

// Read at once, because JupyterLab soon rewrites the address.
const first = new URL(location.href);

/**
 * Show the cell that the page's first address names, if it names one.
 * @param {import("./lab.js").App} app
 */
export async function resume(app) {
  const cell = first.searchParams.get("cell");
  if (cell) {
    await app.restored;
    await openAt(app, decodeURIComponent(first.pathname.replace(/^.*?\/tree\//, "")), cell);
  }
}
