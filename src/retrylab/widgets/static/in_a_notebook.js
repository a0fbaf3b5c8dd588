// Connects a screen to its Python object. anywidget loads only this module, so it links the others itself.

/**
 * @typedef {object} Model
 * @property {(name: string) => any} get
 * @property {(event: string, listener: (...values: any[]) => void) => void} on
 * @property {(event: string, listener: (...values: any[]) => void) => void} off
 * @property {(content: object) => void} send
 * @property {{kernel?: import("@jupyterlab/services").Kernel.IKernelConnection}} [widget_manager]
 */

const SLOW_MS = 2500;
const STOPPED = "The kernel has been restarted or stopped. Run this cell again to go on.";

/**
 * Import the last module. Each comes after those that it imports.
 * @param {[string, string][]} modules
 */
async function link(modules) {
  /** @type {Map<string, string>} */
  const addresses = new Map();
  for (const [name, source] of modules) {
    const linked = source.replace(/ from "\.\/(\w+)\.js";$/gm, (_, other) => ` from "${addresses.get(other)}";`);
    addresses.set(name, URL.createObjectURL(new Blob([linked], { type: "text/javascript" })));
  }
  try {
    return await import([...addresses.values()].at(-1) ?? "");
  } finally {
    addresses.forEach((address) => URL.revokeObjectURL(address));
  }
}

/**
 * Show a screen in a cell's output, and connect it to its Python object. Return a function that disconnects it.
 * @param {{model: Model, el: HTMLElement}} widget
 */
async function render({ model, el }) {
  const [root, notice, body] = ["div", "p", "div"].map((tag) => document.createElement(tag));
  root.className = "rl";
  body.dataset.lmSuppressShortcuts = "true"; // It holds the focus if a button goes away. See `OWN_KEYS` in dom.js.
  Object.assign(notice, { className: "rl-notice", role: "status" });
  body.className = "rl-body";
  root.append(notice, body);
  el.classList.add("rl-output");
  el.append(root);

  // Shift+Enter would press the focused button again. A learner who types it means to go on to the next cell.
  root.addEventListener("keydown", (event) => {
    const next = el.closest(".jp-Cell")?.nextElementSibling;
    if (event.key === "Enter" && event.shiftKey && !event.defaultPrevented && next instanceof HTMLElement) {
      event.preventDefault();
      next.focus();
    }
  });

  /** @type {{resolve: (reply?: object) => void, onProgress?: (count: number) => void}[]} */
  const waiting = [];
  let timer = 0;
  const expectNews = () => {
    clearTimeout(timer);
    const text = "Waiting for Python. If another cell is running, this goes on when that cell ends.";
    timer = waiting.length && !waiting[0].onProgress ? setTimeout(() => (notice.textContent = text), SLOW_MS) : 0;
  };
  const stop = () => {
    clearTimeout(timer);
    notice.textContent = STOPPED;
    root.classList.add("rl-stopped");
    waiting.splice(0).forEach((each) => each.resolve());
  };
  const kernel = model.widget_manager?.kernel;
  const watchKernel = () => ["starting", "restarting", "autorestarting", "dead"].includes(kernel?.status ?? "") && stop();
  kernel?.statusChanged.connect(watchKernel);
  kernel?.disposed.connect(stop);

  /** @type {import("./dom.js").Ask} */
  const ask = (action, onProgress) =>
    new Promise((resolve) => {
      waiting.push({ resolve, onProgress });
      expectNews();
      try {
        model.send(action);
      } catch {
        root.classList.add("rl-stopped"); // The kernel has gone, and we were not told.
      }
      if (root.classList.contains("rl-stopped")) {
        stop();
      }
    });
  /** @param {{progress?: number, problem?: string, reply?: object}} message */
  const hear = (message) => {
    notice.textContent = message.problem ?? "";
    if (message.progress === undefined) {
      waiting.shift()?.resolve(message.reply);
    } else {
      waiting[0]?.onProgress?.(message.progress);
    }
    expectNews();
  };

  /** @type {{mount: import("./dom.js").Mount}} */
  const { mount } = await link(model.get("modules"));
  const screen = mount(body, ask);
  const show = () => screen.show(model.get("view"));
  model.on("change:view", show);
  model.on("msg:custom", hear);
  show();
  return () => {
    clearTimeout(timer);
    kernel?.statusChanged.disconnect(watchKernel);
    kernel?.disposed.disconnect(stop);
    model.off("change:view", show);
    model.off("msg:custom", hear);
    screen.close?.();
  };
}

export default { render };
