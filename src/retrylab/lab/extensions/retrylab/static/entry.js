// JupyterLab loads this plain script, and expects it to register a module container, as a bundler's output does.
{
  const here = /** @type {HTMLScriptElement} */ (document.currentScript).src;

  /** @type {Record<string, Record<string, {get(): Promise<() => unknown>}>>} */
  let packages = {};

  /** Load JupyterLab's own copy of one of its packages. @param {string} name */
  const load = async (name) => (await Object.values(packages[name])[0].get())();

  const page = /** @type {{_JUPYTERLAB?: Record<string, unknown>}} */ (window);
  page._JUPYTERLAB ??= {};
  page._JUPYTERLAB.retrylab = {
    /** @param {typeof packages} shared */
    init(shared) {
      packages = shared;
    },
    async get() {
      const { plugins } = await import(new URL("plugins.js", here).href);
      const extension = { __esModule: true, default: await plugins(load) };
      return () => extension;
    },
  };
}
