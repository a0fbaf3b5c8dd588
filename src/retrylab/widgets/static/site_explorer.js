// Gives the explorer the runs that the simulator made when the site was built.

import { load } from "./site_data.js";

/**
 * Return a copy of the sliders, with one of them at its new value.
 * @param {Record<string, import("./explorer.js").Slider>} sliders
 * @param {import("./explorer.js").Change} change
 */
function moved(sliders, { name, value }) {
  return { ...sliders, [name]: { ...sliders[name], value: Number(value) } };
}

/**
 * Return the holder of the explorer's state. It loads a recorded run for each choice of settings.
 * @returns {Promise<import("./site.js").Holder>}
 */
export async function recordedExplorer() {
  /** @type {{view: import("./explorer.js").View, why_not: Record<string, string>}} */
  const { view: first, why_not } = await load("explorer");

  /**
   * Return a view with the runs for its settings. Each run's file is named after the settings that it depends on.
   * @param {import("./explorer.js").View} settings
   */
  async function withRuns(settings) {
    const sides = settings.sides.map(async (side) => {
      const sliders = [...Object.values(settings.sliders), ...Object.values(why_not[side.strategy] ? {} : side.sliders)];
      const run = await load(["run", side.strategy, ...sliders.map(({ value }) => value)].join("-"));
      return { ...side, run, why_not: why_not[side.strategy] };
    });
    return { ...settings, sides: await Promise.all(sides) };
  }

  let view = await withRuns(first);
  return {
    view: () => view,
    /** @param {import("./explorer.js").Change} change */
    async act(change) {
      const sides = view.sides.map((side, index) => {
        if (index !== change.side) {
          return side;
        }
        return change.name === "strategy" ? { ...side, strategy: String(change.value) } : { ...side, sliders: moved(side.sliders, change) };
      });
      view = await withRuns({ ...view, sides, sliders: change.side === null ? moved(view.sliders, change) : view.sliders });
    },
  };
}
