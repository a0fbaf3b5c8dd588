// Plays a puzzle from a graph that real runs have recorded. It only follows edges, and knows no rule of any game.

import { load } from "./site_data.js";
import { progress, remember } from "./site_progress.js";

/**
 * @typedef {{node: number, view?: any, file?: string, event?: string}} Edge
 *   Its `view` has the parts of the first view that it replaces. A large one is in a `file` instead.
 * @typedef {object} Graph
 * @property {any} view At the start.
 * @property {Record<string, Edge>[]} nodes
 * @property {{moves: string[] | null}} search What a real search found.
 */

const NOT_RECORDED = "This site has no recording of that move, because the game has too many. Try another move. In the notebook, every move runs.";

/**
 * Load a puzzle's graph, and return the holder of its state.
 * @param {string} id
 * @returns {Promise<import("./site.js").Holder>}
 */
export async function recordedPuzzle(id) {
  /** @type {Graph} */
  let graph = await load(`puzzle-${id}`);
  /** @type {{move: string, edge: Edge}[]} */
  let played = [];
  let [isRepair, wasSearched] = [false, false];

  function view() {
    const now = { ...graph.view, ...played.at(-1)?.edge.view, moves: played.map(({ move }) => move) };
    if (!now.scene) {
      return now;
    }
    return {
      ...now,
      scene: { ...now.scene, events: played.map(({ edge }) => edge.event) },
      search: wasSearched ? graph.search : null,
      repair: { ...now.repair, was_won: id in progress().puzzles },
    };
  }

  /**
   * Follow the edge of one move, and remember a win.
   * @param {string} move
   */
  async function play(move) {
    const { scene, won } = view();
    const edge = graph.nodes[played.at(-1)?.edge.node ?? 0][move];
    if (!edge && scene?.options.includes(move)) {
      throw new Error(NOT_RECORDED);
    }
    if (!edge) {
      return; // A quick second click has come too late.
    }
    played.push({ move, edge: edge.file ? { ...edge, view: await load(edge.file) } : edge });
    const after = view();
    if (!isRepair && !(scene ?? { won }).won && (after.scene ?? after).won) {
      remember(({ puzzles }) => (puzzles[id] = Math.min(played.length, puzzles[id] ?? Infinity)));
    }
  }

  /**
   * Start again with the repaired code, or with the original.
   * @param {boolean} toTheRepair
   */
  async function changeCode(toTheRepair) {
    graph = await load(`${toTheRepair ? "repair" : "puzzle"}-${id}`);
    [played, isRepair, wasSearched] = [[], toTheRepair, false];
  }

  /** @type {Record<string, (action: any) => unknown>} */
  const actions = {
    move: ({ move }) => play(move),
    undo: () => played.pop(),
    restart: () => (played = []),
    search: () => (wasSearched = true),
    show: async () => {
      played = [];
      for (const move of graph.search.moves ?? []) {
        await play(move);
      }
    },
    edit: () => changeCode(true),
    original: () => changeCode(false),
  };
  return { view, act: (action) => actions[action.do]?.(action) };
}
