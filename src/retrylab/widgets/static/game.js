// A game's screen. It also shows a recorded failure, and the button that opens either one under a verdict.

import { board } from "./board.js";
import { button, counted, html, onPress, patch, prose } from "./dom.js";
import { editor, handleKeys } from "./editor.js";
import { frame } from "./film.js";
import { ending, searchResult } from "./outcome.js";

/**
 * @typedef {object} Play
 * @property {string[]} options
 * @property {{move: string, label: string}[]} faults
 * @property {number | null} kills How many are left, if the game has any.
 * @property {string[]} events
 * @property {string[]} changes
 * @property {string} state
 * @property {string} clean_state
 * @property {string} allows
 * @property {string} message
 * @property {boolean} won
 * @property {boolean} is_over
 * @typedef {object} Briefing
 * @property {string} title
 * @property {string} story
 * @property {string} goal
 * @property {string[]} hints
 * @property {number | null} par
 * @property {string} what_happened
 * @property {boolean} shows_state
 * @typedef {object} View
 * @property {Briefing} briefing
 * @property {string[]} moves
 * @property {Parameters<typeof board>[0] & Play} scene
 * @property {{moves: string[] | null, doubt: string, positions: number} | null} search
 * @property {import("./editor.js").Repair} [repair]
 * @typedef {View | {film: import("./film.js").Film} | {offer: {label: string, problem: string}}} AnyView
 */

const DRAFT_MS = 800;

/**
 * What the page remembers, and Python does not need to know.
 * @typedef {object} Memory
 * @property {number} hints
 * @property {number} repairHints
 * @property {boolean} isExpanded
 * @property {boolean} isEditing
 * @property {number} frame
 * @property {number | null} progress It is a number while something slow is running.
 */

/**
 * Draw the buttons that step and kill one copy.
 * @param {import("./board.js").Card} card
 * @param {View["scene"]} scene
 * @param {boolean} isExpanded
 */
function controls({ name, moves, status }, { options, kills, is_over }, isExpanded) {
  const can = (/** @type {string} */ verb) => options.includes(moves[verb]);
  /** @type {(label: string, verb: string, whyNot: string) => HTMLElement} */
  const move = (label, verb, whyNot) =>
    button(label, `move:${moves[verb]}`, {
      name: `${label}: ${name}`,
      whyNot: !can(verb) && (is_over ? "The game is over. Press Undo or Restart." : whyNot),
      isMain: verb === "step",
    });
  return [
    move("Step", "step", status),
    kills !== null && move("Kill", "kill", kills ? status : "You have no kill left."),
    isExpanded && move("One call", "into", "This line has only one step left, so Step does the same."),
    can("tear") && move("Kill mid-write", "tear", ""),
    can("tear_late") && move("Kill after 1 KiB", "tear_late", ""),
  ];
}

/**
 * Draw the buttons for the whole game, such as Undo and Hint, and the count of moves.
 * @param {View} view
 * @param {Memory} memory
 */
function toolbar({ briefing, moves, scene, repair }, memory) {
  const noMoves = !moves.length && "No move has been made yet.";
  const hints = briefing.hints.length;
  const facts = [
    counted(moves.length, "move"),
    briefing.par && `it can be done in ${briefing.par}`,
    scene.kills !== null && `${counted(scene.kills, "kill")} left`,
  ];
  return html(
    "div",
    { class: "rl-bar" },
    html(
      "span",
      { class: "rl-buttons" },
      button("Undo", "undo", { whyNot: noMoves }),
      button("Restart", "restart", { whyNot: noMoves }),
      button("Expand", "expand", { pressed: memory.isExpanded }),
      hints > 0 && button(memory.hints < hints ? "Hint" : "Show me", memory.hints < hints ? "hint" : "give-up"),
      repair?.was_won && !repair.is_recorded && button("Edit code", "open-editor"),
      repair?.was_won && repair.is_recorded && (repair.is_edited ? button("Play the original", "original") : !scene.won && button("Play the repair", "edit")),
    ),
    html("span", { class: "rl-score" }, facts.filter(Boolean).join(" · ")),
  );
}

/**
 * Draw a whole game: its text, its buttons, its board and its outcome.
 * @param {View} view
 * @param {Memory} memory
 */
function game(view, memory) {
  const { briefing, scene, repair } = view;
  const last = scene.events.at(-1);
  const latest = last ? [last, ...scene.changes].join(" ") : "Press Step to run the marked line.";
  const faults = scene.faults.map(({ move, label }) =>
    button(label, `move:${move}`, { whyNot: !scene.options.includes(move) && "You cannot do that now." }),
  );
  const mayBeSearched = scene.copies.length > 0 && (!repair || repair.is_edited);
  const version = repair?.is_recorded ? ": the repair" : ": your version";
  const title = [briefing.title, repair?.is_edited && version, repair?.was_repaired && " (✓ repaired)"];
  return [
    briefing.title && html("p", { class: "rl-title" }, title),
    briefing.story && html("p", {}, prose(briefing.story)),
    html("p", { class: "rl-goal" }, html("strong", {}, "Goal: "), prose(briefing.goal)),
    repair?.is_recorded && repair.is_edited && html("p", { class: "rl-hint" }, "The code has been repaired. Can you still meet the goal?"),
    toolbar(view, memory),
    html(
      "div",
      { role: "status" },
      briefing.hints.slice(0, memory.hints).map((hint) => html("p", { class: "rl-hint" }, prose(hint))),
    ),
    html("div", { class: "rl-buttons rl-faults" }, faults),
    board(scene, (card) => controls(card, scene, memory.isExpanded), memory.isExpanded),
    html("p", { class: "rl-event", role: "status" }, scene.copies.length > 0 && latest),
    html("p", { class: "rl-values" }, briefing.shows_state && scene.state && ["inspect() gives ", html("code", {}, scene.state)]),
    html("div", { role: "status", class: "rl-ending" }, ending(view, memory.isEditing)),
    html("div", { role: "status", class: "rl-search" }, mayBeSearched && searchResult(view, memory.progress)),
    html("div", {}, repair && memory.isEditing && editor(repair, memory.repairHints)),
    html("p", { class: "rl-warning" }, !memory.isEditing && repair?.notice),
    scene.events.length > 1 &&
      html(
        "details",
        {},
        html("summary", {}, "All moves so far"),
        html("ol", {}, scene.events.map((event) => html("li", {}, event))),
      ),
  ];
}

/**
 * Draw what the view holds: a recorded failure, a game, or the button that opens one of them.
 * @param {AnyView} view
 * @param {Memory} memory
 */
function contents(view, memory) {
  if ("film" in view) {
    return frame(view.film, memory.frame);
  }
  if (!("offer" in view)) {
    return game(view, memory);
  }
  const isBusy = memory.progress !== null;
  return [
    button(isBusy ? "Running your code again…" : view.offer.label, "open", { isMain: true, whyNot: isBusy && "Wait." }),
    html("p", { class: "rl-warning", role: "alert" }, view.offer.problem),
  ];
}

/**
 * Start a game's screen inside `element`.
 * @type {import("./dom.js").Mount}
 */
export function mount(element, ask) {
  /** @type {Memory} */
  const memory = { hints: 0, repairHints: 0, isExpanded: false, isEditing: false, frame: 0, progress: null };
  /** @type {AnyView} */
  let view;
  let draftTimer = 0;

  function draw() {
    const hadFocus = element.contains(document.activeElement);
    element.classList.toggle("rl-framed", !("offer" in view));
    patch(element, html("div", {}, contents(view, memory)));
    if (hadFocus && !element.contains(document.activeElement)) {
      element.focus({ preventScroll: true }); // Or the next key would go to the notebook.
    }
  }
  /** @param {string} selector */
  const find = (selector) => /** @type {HTMLElement | null} */ (element.querySelector(selector));
  const code = () => element.querySelector("textarea")?.value;
  /** @param {string} selector */
  const reveal = (selector) => find(selector)?.scrollIntoView({ block: "nearest" });

  /**
   * Send an action that takes a while, and show its progress until it ends.
   * @param {string} name
   */
  async function askSlowly(name) {
    const showProgress = (/** @type {number | null} */ count) => {
      memory.progress = count;
      draw();
    };
    showProgress(0);
    await ask({ do: name }, showProgress);
    showProgress(null);
  }

  /** @type {Record<string, (argument: string) => unknown>} */
  const actions = {
    move: async (move) => {
      await ask({ do: "move", move });
      reveal(".rl-ending .rl-box");
    },
    undo: () => ask({ do: "undo" }),
    restart: () => ask({ do: "restart" }),
    show: () => ask({ do: "show" }),
    original: () => ask({ do: "original" }),
    search: () => askSlowly("search"),
    open: async () => {
      await askSlowly("open");
      find(".rl-main")?.focus();
    },
    "give-up": async () => {
      await askSlowly("search");
      await ask({ do: "show" });
      element.querySelector("details")?.setAttribute("open", "");
    },
    edit: async () => {
      clearTimeout(draftTimer);
      await ask({ do: "edit", code: code() });
      if ("repair" in view && !view.repair?.notice) {
        reveal(".rl-title");
        find(".rl-card .rl-main")?.focus();
      }
    },
    "open-editor": () => {
      memory.isEditing = true;
      draw();
      find("textarea")?.focus();
    },
    expand: () => (memory.isExpanded = !memory.isExpanded),
    hint: () => memory.hints++,
    "repair-hint": () => memory.repairHints++,
    frame: (index) => (memory.frame = Number(index)),
  };

  element.tabIndex = -1;
  onPress(element, (action) => {
    const [name, argument] = action.split(/:(.*)/);
    actions[name](argument);
    draw();
  });
  handleKeys(element, () => actions.edit(""));
  element.addEventListener("input", () => {
    clearTimeout(draftTimer);
    draftTimer = setTimeout(() => ask({ do: "draft", code: code() }), DRAFT_MS);
  });
  // The first moves are replayed as the learner arrives, so that even the first click is answered at once.
  for (const arrival of ["pointerenter", "focusin"]) {
    element.addEventListener(arrival, () => ask({}, () => {}), { once: true });
  }
  return {
    show(next) {
      view = next;
      draw();
    },
  };
}
