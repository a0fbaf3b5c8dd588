// Loads the site's recorded data. Each file is a script, because a page that is opened from a disk may not fetch.

/** @type {Map<string, Promise<any>>} */
const loaded = new Map();

/**
 * Rebuild a value from the table of its distinct parts. A list or an object holds the numbers of earlier entries.
 * @param {any[]} table
 */
function rebuilt(table) {
  /** @type {any[]} */
  const values = [];
  for (const entry of table) {
    if (Array.isArray(entry)) {
      values.push(entry.map((number) => values[number]));
    } else if (entry && typeof entry === "object") {
      values.push(Object.fromEntries(Object.entries(entry).map(([key, number]) => [key, values[number]])));
    } else {
      values.push(entry);
    }
  }
  return values.at(-1);
}

/**
 * Return what `data/NAME.js` holds. A file that failed to load is asked for again next time.
 * @param {string} name
 */
export function load(name) {
  const data =
    loaded.get(name) ??
    new Promise((resolve, reject) => {
      const script = Object.assign(document.createElement("script"), { src: `data/${name}.js` });
      script.addEventListener("data", (event) => resolve(rebuilt(/** @type {CustomEvent} */ (event).detail)));
      script.addEventListener("error", () => {
        loaded.delete(name);
        reject(new Error("Its data could not be loaded. Check your connection, and try again."));
      });
      document.head.append(script);
    });
  loaded.set(name, data);
  return data;
}
