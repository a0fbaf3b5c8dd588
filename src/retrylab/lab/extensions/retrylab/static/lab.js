// The parts of JupyterLab that the other modules use, and calls to the course's routes on the server.

/**
 * @typedef {typeof import("@jupyterlab/application") & typeof import("@jupyterlab/apputils")
 *   & typeof import("@jupyterlab/coreutils") & typeof import("@jupyterlab/docmanager")
 *   & typeof import("@jupyterlab/notebook") & typeof import("@jupyterlab/services")
 *   & Pick<typeof import("@lumino/widgets"), "Widget">} Lab
 * @typedef {import("@jupyterlab/application").JupyterFrontEnd} App
 * @typedef {import("@jupyterlab/docregistry").DocumentRegistry.Context} Context
 */

const PACKAGES = ["application", "apputils", "coreutils", "docmanager", "notebook", "services"];

/** All that those packages export. It is empty until `loadLab` has finished. */
export const lab = /** @type {Lab} */ ({});

/**
 * Load JupyterLab's packages, and put what they export into `lab`.
 * @param {(name: string) => Promise<object>} load
 */
export async function loadLab(load) {
  const names = ["@lumino/widgets", ...PACKAGES.map((name) => `@jupyterlab/${name}`)];
  Object.assign(lab, ...(await Promise.all(names.map(load))));
}

/**
 * Call one of the routes in routes.py, and return its reply. With a body, the request is a POST.
 * @param {string} route
 * @param {object} [body]
 */
export async function ask(route, body) {
  const settings = lab.ServerConnection.makeSettings();
  const request = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await lab.ServerConnection.makeRequest(`${settings.baseUrl}retrylab/${route}`, request, settings);
  if (!response.ok) {
    throw await lab.ServerConnection.ResponseError.create(response);
  }
  return response.json();
}

/** Say why a request failed, for a learner. @param {unknown} error */
export function causeOf(error) {
  if (error instanceof lab.ServerConnection.ResponseError && error.response.status !== 424) {
    return error.message;
  }
  return "The server does not answer. Start the course again.";
}

/**
 * Make an element that holds plain text.
 * @param {keyof HTMLElementTagNameMap} tag
 * @param {string} text
 * @param {object} [properties]
 */
export function element(tag, text, properties) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

/**
 * Open a file and, if it is a notebook, show the cell with this id.
 * @param {App} app
 * @param {string} path
 * @param {string | null} cell
 * @param {object} [options] Where to put its tab.
 */
export async function openAt(app, path, cell, options = {}) {
  const panel = await app.commands.execute("docmanager:open", { path, options: { ...options } });
  if (cell && panel instanceof lab.NotebookPanel) {
    await panel.revealed;
    await panel.content.setFragment(`#cell-id=${cell}`);
  }
}
