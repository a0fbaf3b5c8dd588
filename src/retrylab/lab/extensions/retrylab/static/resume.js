// Showing the cell where the learner stopped. The server names it in the page's first address, as `?cell=ID`.

// Read at once, because JupyterLab soon rewrites the address.
const first = new URL(location.href);

/**
 * @param {import("./lab.js").App} app
 * @param {import("@jupyterlab/notebook").INotebookTracker} notebooks
 */
export async function resume(app, notebooks) {
  const cell = first.searchParams.get("cell");
  const path = decodeURIComponent(first.pathname.replace(/^.*?\/tree\//, ""));
  if (!cell) {
    return;
  }
  await app.restored;
  const opened = await app.commands.execute("docmanager:open", { path });
  const panel = notebooks.find((each) => each === opened);
  await panel?.revealed;
  await panel?.content.setFragment(`#cell-id=${cell}`);
}
