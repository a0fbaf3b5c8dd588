// The course's plugins for JupyterLab.

import { keepMapsFresh } from "./course_map.js";
import { collectDrafts } from "./drafts.js";
import { addHandIn } from "./hand_in.js";
import { lab, loadLab } from "./lab.js";
import { warn } from "./notices.js";
import { makeRoomOnAPhone } from "./phones.js";
import { resume } from "./resume.js";
import { runCell } from "./running.js";
import { explainFailedLoad, Saver } from "./saving.js";

let isWaitingForServer = false;

/**
 * Add the course's features to JupyterLab, such as safe saving and handing in.
 * @param {import("./lab.js").App} app
 * @param {import("@jupyterlab/docmanager").IDocumentManager} documents
 * @param {import("@jupyterlab/docmanager").IDocumentWidgetOpener} opener
 * @param {import("@jupyterlab/notebook").INotebookTracker} notebooks
 */
function activate(app, documents, opener, notebooks) {
  /** @type {Map<import("./lab.js").Context, Saver>} */
  const savers = new Map();
  opener.opened.connect(async (_, { context }) => {
    if (!context.isReady) {
      explainFailedLoad(context);
    }
    await context.ready;
    if (!savers.has(context) && !context.isDisposed) {
      savers.set(context, new Saver(app, context));
      context.disposed.connect(() => savers.delete(context));
    }
  });

  // After one slow save, JupyterLab's own timer waits ten times as long. So we keep a timer too.
  // It reads the interval each time, because the learner's settings are loaded after this runs.
  let seconds = 0;
  setInterval(() => {
    if (documents.autosave && ++seconds >= documents.autosaveInterval) {
      seconds = 0;
      savers.forEach((saver) => saver.autosave());
    }
  }, 1000);
  void app.restored.then(() => collectDrafts(app));

  addHandIn(app, () => Promise.all([...savers.values()].map((saver) => saver.settle())));
  keepMapsFresh(notebooks);
  void resume(app);
  void app.restored.then(() => makeRoomOnAPhone(app));
}

/**
 * Say that the server has gone. JupyterLab would open a dialog, which takes the keys of someone who is typing.
 * @type {import("@jupyterlab/application").IConnectionLost}
 */
async function connectionLost(manager) {
  if (isWaitingForServer) {
    return;
  }
  isWaitingForServer = true;
  const hub = lab.PageConfig.getOption("hubPrefix");
  const restart = { label: "Start it again", run: () => window.open(`${hub}spawn`) };
  const text = "The server does not answer, so nothing can run. Keep this tab open, and start the course again.";
  warn("the server", text, hub ? [restart] : []);
  while (!(await manager.contents.get("", { content: false }).catch(() => null))) {
    await new Promise((resolve) => setTimeout(resolve, 2000));
  }
  const reload = { label: "Reload this page", run: () => location.reload() };
  warn("the server", "The server is back. If it was restarted, reload this page before you run a cell.", [reload]);
  isWaitingForServer = false;
}

/**
 * Load JupyterLab's packages, and return the course's plugins.
 * @param {(name: string) => Promise<object>} load
 */
export async function plugins(load) {
  await loadLab(load);
  const requires = [lab.IDocumentManager, lab.IDocumentWidgetOpener, lab.INotebookTracker];
  return [
    { id: "retrylab:course", autoStart: true, requires, activate },
    { id: "retrylab:connection-lost", provides: lab.IConnectionLost, activate: () => connectionLost },
    { id: "retrylab:cell-executor", provides: lab.INotebookCellExecutor, activate: () => ({ runCell }) },
  ];
}
