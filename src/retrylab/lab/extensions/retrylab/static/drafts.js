// Text that the server has not confirmed is also kept in the browser, so that it outlives both the tab and the server.

import { ask, lab } from "./lab.js";
import { offerVersion } from "./notices.js";

/**
 * Return how the key of each draft starts. It names the server, because a hub's learners share one site.
 * Format 1 of a draft is `{path, content}`, as JSON.
 */
function prefix() {
  return `retrylab-draft-1:${lab.PageConfig.getBaseUrl()}:${lab.PageConfig.getOption("retrylabWorkspace")}:`;
}

/** The browser's copy of one open document. */
export class Draft {
  #key = prefix() + Math.random();
  #context;
  #timer = 0;

  /** @param {import("./lab.js").Context} context */
  constructor(context) {
    this.#context = context;
    const flush = () => this.#timer && this.#write();
    context.model.contentChanged.connect(() => {
      this.#timer ||= window.setTimeout(() => this.#write(), 200);
    });
    window.addEventListener("pagehide", flush);
    context.disposed.connect(() => {
      // To close a changed document, the learner must choose "Discard".
      window.removeEventListener("pagehide", flush);
      this.clear();
    });
  }

  #write() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    const { model, path } = this.#context;
    if (!model.dirty) {
      return;
    }
    const content = model instanceof lab.NotebookModel ? withoutOutputs(model.toJSON()) : model.toString();
    try {
      localStorage.setItem(this.#key, JSON.stringify({ path, content }));
    } catch (error) {
      console.warn(`The browser has no room for a draft of ${path}.`, error);
    }
  }

  clear() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    localStorage.removeItem(this.#key);
  }
}

/**
 * Return a copy of a notebook without its outputs.
 * @param {import("@jupyterlab/nbformat").INotebookContent} notebook
 */
function withoutOutputs(notebook) {
  const blank = { outputs: [], execution_count: null };
  return { ...notebook, cells: notebook.cells.map((cell) => ("outputs" in cell ? { ...cell, ...blank } : cell)) };
}

/**
 * Send the drafts that other tabs have left to the history, and offer each one that holds something new.
 * @param {import("./lab.js").App} app
 */
export async function collectDrafts(app) {
  for (const [key, stored] of Object.entries(localStorage).filter(([key]) => key.startsWith(prefix()))) {
    const draft = JSON.parse(stored);
    const kept = await ask("unsent", draft);
    if (localStorage.getItem(key) === stored) {
      localStorage.removeItem(key);
    }
    if (kept.number) {
      offerVersion(app, draft.path, kept, `Some text that you typed in ${draft.path} is not in the saved file.`);
    }
  }
}
