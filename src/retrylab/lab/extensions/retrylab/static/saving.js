// How a tab saves: one save at a time, on a steady timer, and with no dialog to catch the keys of someone who is typing.
//
// JupyterLab asks "overwrite or reload?" when a file has changed. We never ask, because files.py keeps the other version.

import { Draft } from "./drafts.js";
import { causeOf, element, lab } from "./lab.js";
import { merge, textsOf } from "./merge.js";
import { offerVersion, warn, withdraw } from "./notices.js";

/**
 * @typedef {import("./lab.js").Context} Context
 * @typedef {import("@jupyterlab/services").Contents.IModel} Model
 * @typedef {import("./notices.js").Kept & {cells?: import("./merge.js").Cell[]}} Overwritten
 */

/**
 * The private methods of a context that we replace. tests/lab/ fails if JupyterLab stops calling them.
 * @typedef {object} Internals
 * @property {(options: Partial<Model>) => Promise<Model>} _maybeSave
 * @property {(error: Error, title: string) => Promise<void>} _handleError
 */

const SLOW_MS = 8000;

/**
 * Explain in a notice why a file cannot be opened, so that the remedy stays in view. Its tab then closes unasked.
 * @param {Context} context It must not be ready yet.
 */
export function explainFailedLoad(context) {
  const internals = /** @type {Internals} */ (/** @type {unknown} */ (context));
  const showError = internals._handleError.bind(context);
  withdraw(`opening ${context.path}`);
  internals._handleError = async (error, title) => {
    if (context.isReady) {
      return showError(error, title);
    }
    context.model.dirty = false;
    warn(`opening ${context.path}`, causeOf(error));
  };
}

/** The saving of one open document. */
export class Saver {
  #app;
  #context;
  #draft;
  /** @type {import("./merge.js").Texts[]} */
  #seen = [];
  /** @type {Promise<void> | null} */
  #running = null;
  /** @type {Promise<void> | null} */
  #following = null;
  /** @type {unknown} */
  #reported = null;
  /** @type {Overwritten | undefined} */
  #overwritten;

  /**
   * @param {import("./lab.js").App} app
   * @param {Context} context It must be ready.
   */
  constructor(app, context) {
    this.#app = app;
    this.#context = context;
    this.#draft = new Draft(context);
    this.#seen = [this.#texts()];

    const internals = /** @type {Internals} */ (/** @type {unknown} */ (context));
    const [save, revert] = [context.save.bind(context), context.revert.bind(context)];
    const showError = internals._handleError.bind(context);
    context.save = () => this.#inTurn(save);
    context.revert = async () => {
      await revert();
      this.#seen = [this.#texts()];
      this.#draft.clear();
    };
    internals._maybeSave = (options) => this.#send(options);
    internals._handleError = async (error, title) => (error === this.#reported ? undefined : showError(error, title));
    context.disposed.connect(() => withdraw(context.path));
  }

  /** Save, if there is a change and no save is on its way. A failure has been shown already. */
  autosave() {
    if (this.#context.model.dirty && !this.#context.model.readOnly && !this.#running) {
      this.#context.save().catch(() => {});
    }
  }

  /** Make the file and this tab agree: save what has changed here, or else load what has changed elsewhere. */
  async settle() {
    const context = this.#context;
    if (context.model.dirty && !context.model.readOnly) {
      await context.save();
      await this.#running; // The save that follows a merge.
      return;
    }
    const file = await this.#app.serviceManager.contents.get(context.path, { content: false, hash: true });
    if (file.hash !== context.contentsModel?.hash && !context.model.dirty) {
      await context.revert();
    }
  }

  #notebook() {
    const { model } = this.#context;
    return model instanceof lab.NotebookModel ? model.sharedModel : null;
  }

  #texts() {
    const notebook = this.#notebook();
    return notebook ? textsOf(notebook) : new Map([["", this.#context.model.toString()]]);
  }

  /**
   * Run a save now or, if one is running, after it. All who ask in the meantime share that one later save.
   * @param {() => Promise<void>} save
   * @returns {Promise<void>}
   */
  #inTurn(save) {
    if (this.#running) {
      const next = () => {
        this.#following = null;
        return this.#inTurn(save);
      };
      return (this.#following ??= this.#running.then(next, next));
    }
    const texts = this.#texts();
    this.#running = save()
      .finally(() => (this.#running = null))
      .then(() => this.#afterSave(texts));
    if (JSON.stringify([...texts]) !== JSON.stringify([...this.#seen[this.#seen.length - 1]])) {
      this.#seen.push(texts);
    }
    return this.#running;
  }

  /** @param {Partial<Model>} options */
  async #send(options) {
    const { path, contentsModel } = this.#context;
    const slow = setTimeout(() => this.#sayNotSaved("The server is slow. Keep this tab open."), SLOW_MS);
    try {
      const request = { ...options, based_on: contentsModel?.hash };
      /** @type {Model & {overwritten?: Overwritten}} */
      const reply = await this.#app.serviceManager.contents.save(path, request);
      this.#overwritten = reply.overwritten;
      withdraw(path);
      return reply;
    } catch (error) {
      this.#reported = error;
      this.#sayNotSaved(causeOf(error));
      throw error;
    } finally {
      clearTimeout(slow);
    }
  }

  /** @param {import("./merge.js").Texts} saved */
  #afterSave(saved) {
    if (this.#context.isDisposed) {
      return;
    }
    if (!this.#context.model.dirty) {
      this.#draft.clear();
    }
    const [kept, notebook, path] = [this.#overwritten, this.#notebook(), this.#context.path];
    if (kept && !(notebook && kept.cells && merge(notebook, kept.cells, this.#seen))) {
      offerVersion(this.#app, path, kept, `${path} was also changed somewhere else, such as in another tab.`);
    }
    this.#seen = [saved];
    if (kept) {
      this.autosave(); // The cells that were merged are not in the file yet.
    }
  }

  /** @param {string} cause */
  #sayNotSaved(cause) {
    const context = this.#context;
    const run = () => {
      const href = URL.createObjectURL(new Blob([context.model.toString()]));
      element("a", "", { href, download: lab.PathExt.basename(context.path) }).click();
    };
    warn(context.path, `${context.path} is not saved. ${cause}`, [{ label: "Download a copy", run }]);
  }
}
