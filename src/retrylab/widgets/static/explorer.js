// The stampede with controls. A changed setting asks for new runs. Playing and scrubbing never do.

import { button, html, onPress, patch } from "./dom.js";
import { herd } from "./herd.js";
import { shareAnAxis, unpack } from "./stampede.js";
import { shareAcross, timeline } from "./timeline.js";

/**
 * @typedef {{label: string, value: number, least: number, most: number, step: number, values?: number[]}} Slider
 *   If it has `values`, it can take only those.
 * @typedef {object} Side
 * @property {string} place
 * @property {string} strategy
 * @property {Record<string, Slider>} sliders
 * @property {string} why_not Why its sliders are of no use, if they are not.
 * @property {Parameters<typeof unpack>[0] | null} run
 * @property {string} trouble
 * @typedef {object} View
 * @property {Record<string, Slider>} sliders
 * @property {string[]} strategies
 * @property {Side[]} sides
 * @property {number} tick
 * @typedef {{name: string, side: number | null, value: string | number}} Change
 */

const SPEEDS = [1, 3, 10, 30, 1000];
/** The first picture shows the overload. Play then starts from the beginning. */
const FIRST_TIME = 12;
const TRAVEL_SECONDS = 0.25;
const REST_MS = 60;

/**
 * Draw a slider, with its label and its present value.
 * @param {string} name
 * @param {Slider} slider
 * @param {{side?: number, place?: string, whyNot?: string}} options
 */
function sliderFor(name, { label, value, least, most, step, values }, { side, place, whyNot } = {}) {
  const scale = values
    ? { min: 0, max: values.length - 1, value: values.indexOf(value), "aria-valuetext": value }
    : { min: least, max: most, step, value };
  const range = { type: "range", ...scale, disabled: Boolean(whyNot) && "" };
  const input = html("input", { ...range, name, "data-side": side, title: whyNot, "aria-label": place ? `${place}: ${label}` : label });
  return html("label", { class: "rl-slider" }, html("span", {}, label), input, html("span", { class: "rl-readout", "aria-hidden": "true" }, value));
}

/**
 * Draw a drop-down list, with its label.
 * @param {string} label
 * @param {import("./dom.js").Attributes} attributes
 * @param {[string | number, string][]} options
 * @param {string | number} chosen
 */
function choice(label, attributes, options, chosen) {
  const items = options.map(([value, text]) => html("option", { value, selected: value === chosen && "" }, text));
  return html("label", { class: "rl-choice" }, html("span", {}, label), html("select", attributes, items));
}

/**
 * Draw one of the two stampedes: its settings, its totals and its pictures.
 * @param {View} view
 * @param {number} index
 * @param {import("./stampede.js").Run | null} run
 * @param {{most: number, areApart: boolean}} axes
 */
function sidePanel(view, index, run, { most, areApart }) {
  const { place, strategy, sliders, why_not, trouble } = view.sides[index];
  const attributes = { name: "strategy", "data-side": index, "aria-label": `${place}: strategy` };
  const totals = run?.totals.map(({ name, value, note, is_bad }) =>
    html("div", {}, html("span", {}, name), html("strong", { class: is_bad && "rl-warning" }, value), html("span", {}, note)),
  );
  return html(
    "section",
    { class: "rl-side", "aria-label": `${place} stampede` },
    choice("strategy", attributes, view.strategies.map((name) => [name, name]), strategy),
    Object.entries(sliders).map(([name, slider]) => sliderFor(name, slider, { side: index, place, whyNot: why_not })),
    html("p", { class: "rl-remark rl-why-not" }, why_not),
    run
      ? [
          html("div", { class: "rl-totals", role: "status" }, totals),
          html("div", { class: "rl-herd", "data-keep": true }),
          html("div", { class: "rl-timeline", "data-strategy": strategy }, timeline(run, most, areApart), html("div", { class: "rl-cursor" })),
        ]
      : html("pre", { class: "rl-box rl-bad", role: "alert" }, trouble),
  );
}

/**
 * Start the explorer inside `element`.
 * @type {import("./dom.js").Mount}
 */
export function mount(element, ask) {
  /** @type {View} */
  let view;
  /** @type {(import("./stampede.js").Run | null)[]} */
  let runs = [];
  let axes = { most: 0, areApart: false };
  let [time, speed, coversBoth, animation] = [FIRST_TIME, SPEEDS[1], false, 0];
  /** @type {Map<string, Change>} The newest value of each control that Python has not been told yet. */
  const unsent = new Map();
  let [isAsking, restTimer] = [false, 0];
  /** @type {{change: string, view: View} | null} What the last slider will give if it moves as far again. */
  let guess = null;

  const horizons = () => runs.flatMap((run) => (run ? [run.horizon] : []));
  const end = () => Math.ceil((coversBoth ? Math.max : Math.min)(...(horizons().length ? horizons() : [1])) / view.tick) * view.tick;

  /** Draw the controls that play and scrub the time. */
  function player() {
    const range = { type: "range", name: "time", min: 0, max: end(), step: view.tick, "aria-label": "time, s" };
    return html(
      "div",
      { class: "rl-player" },
      html("span", { class: "rl-buttons" }, button(animation ? "Pause" : "Play", "play", { isMain: true }), button("From the start", "rewind")),
      html("label", { class: "rl-slider" }, html("span", {}, "time, s"), html("input", range), html("span", { class: "rl-readout rl-time", "aria-hidden": "true" })),
      choice("speed", { name: "speed" }, SPEEDS.map((each) => [each, `${each.toLocaleString("en")}×`]), speed),
      axes.areApart && choice("time covers", { name: "span" }, [[0, "the quicker run"], [1, "the slower run"]], Number(coversBoth)),
    );
  }

  /** Redraw the whole explorer. */
  function drawAll() {
    const fresh = html(
      "div",
      {},
      html("div", { class: "rl-settings" }, Object.entries(view.sliders).map(([name, slider]) => sliderFor(name, slider))),
      player(),
      html("div", { class: "rl-sides" }, runs.map((run, index) => sidePanel(view, index, run, axes))),
    );
    patch(element, fresh);
    for (const control of unsent.size || isAsking ? [] : element.querySelectorAll("input, select")) {
      if (control instanceof HTMLInputElement && control.name !== "time") {
        control.value = control.defaultValue;
      } else if (control instanceof HTMLSelectElement) {
        control.selectedIndex = [...control.options].findIndex((option) => option.defaultSelected);
      }
    }
    drawMoment();
  }

  /** Redraw only what depends on the time. This runs for every frame. */
  function drawMoment() {
    time = Math.min(time, end());
    const isCalm = matchMedia("(prefers-reduced-motion: reduce)").matches;
    element.querySelectorAll(".rl-side").forEach((side, index) => {
      const [run, picture, cursor] = [runs[index], side.querySelector(".rl-herd"), side.querySelector(".rl-cursor")];
      if (run && picture && cursor instanceof HTMLElement) {
        patch(picture, html("div", {}, herd(run, time, animation && !isCalm ? TRAVEL_SECONDS * speed : 0)));
        cursor.style.transform = `translateX(${shareAcross(run, time) * 100}%)`;
      }
    });
    /** @type {HTMLInputElement} */ (element.querySelector("input[name=time]")).value = String(time);
    /** @type {HTMLElement} */ (element.querySelector(".rl-time")).textContent = time.toFixed(1);
  }

  function pause() {
    cancelAnimationFrame(animation);
    animation = 0;
    drawAll();
  }

  function play() {
    let last = performance.now();
    const advance = (/** @type {number} */ now) => {
      time += (Math.min(Math.max(now - last, 0), 100) / 1000) * speed;
      last = now;
      animation = requestAnimationFrame(advance);
      (time >= end() || !element.isConnected ? pause : drawMoment)();
    };
    cancelAnimationFrame(animation);
    time = time >= end() || time === FIRST_TIME ? 0 : time;
    animation = requestAnimationFrame(advance);
    drawAll();
  }

  /** Send the changed settings to Python. Only one is on its way at a time, so a dragged slider builds up no queue. */
  async function sendChanges() {
    while (!isAsking && unsent.size) {
      const [[key, action]] = unsent;
      unsent.delete(key);
      isAsking = true;
      await ask(action);
      isAsking = false;
    }
  }

  /**
   * Once the controls rest, ask for the view that this change would give. Then an arrow key is answered at once.
   * @param {Change} change
   */
  function guessLater(change) {
    restTimer = setTimeout(async () => {
      const timer = restTimer;
      if (isAsking) {
        return guessLater(change);
      }
      const guessed = view.sides.every((side) => side.run) && (await ask({ ...change, is_a_guess: true }));
      guess = guessed && timer === restTimer ? { change: JSON.stringify(change), view: guessed } : null;
    }, REST_MS);
  }

  /**
   * Queue a changed setting for Python. If its view was asked for in advance, show that at once.
   * @param {Change} change
   */
  function apply(change) {
    const slider = (change.side === null ? view : view.sides[change.side]).sliders[change.name];
    change.value = slider?.values?.[Number(change.value)] ?? change.value;
    const next = slider && !slider.values ? 2 * Number(change.value) - slider.value : NaN;
    const guessed = guess?.change === JSON.stringify(change) && guess.view;
    clearTimeout(restTimer);
    [guess, restTimer] = [null, 0];
    if (slider && next >= slider.least && next <= slider.most) {
      guessLater({ ...change, value: next });
    }
    if (guessed) {
      show(guessed);
    }
    unsent.set(`${change.name} ${change.side}`, change);
    void sendChanges();
  }

  /** @param {View} next */
  function show(next) {
    view = next;
    guess = null;
    runs = view.sides.map((side) => side.run && unpack(side.run));
    const made = runs.filter((run) => run !== null);
    axes = { most: Math.max(...made.flatMap((run) => [run.capacity, run.peak])), areApart: shareAnAxis(made) };
    drawAll();
  }

  element.classList.add("rl-framed", "rl-explorer");
  onPress(element, (action) => {
    time = action === "rewind" ? 0 : time;
    (animation && action === "play" ? pause : play)();
  });
  element.addEventListener("input", (event) => {
    const { name, value, dataset } = /** @type {HTMLInputElement} */ (event.target);
    if (name === "time") {
      time = Number(value);
      (animation ? pause : drawMoment)();
    } else if (name === "speed") {
      speed = Number(value);
    } else if (name === "span") {
      coversBoth = value === "1";
      drawAll();
    } else {
      const side = dataset.side === undefined ? null : Number(dataset.side);
      apply({ name, side, value: name === "strategy" ? value : Number(value) });
    }
  });
  return {
    show,
    close() {
      cancelAnimationFrame(animation);
      clearTimeout(restTimer);
    },
  };
}
