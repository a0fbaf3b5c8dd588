// Draws a scene: the code of each copy, and the world beside it.

import { html } from "./dom.js";

/**
 * @typedef {{number: number | null, text: string, mark: string, result: string}} Row
 * @typedef {object} Card
 * @property {string} name
 * @property {string} title
 * @property {keyof typeof MOODS} mood
 * @property {string} status
 * @property {Row[][]} code
 * @property {{name: string, state: "done" | "next" | "later"}[]} calls
 * @property {[string, string][]} values
 * @property {Record<string, string>} moves
 * @typedef {{text?: string, remark?: string}} Content
 * @typedef {{title: string, columns: string[], rows: {cells: string[], is_new: boolean}[], earlier_rows: number}} Table
 * @typedef {object} About
 * @property {string} name
 * @property {{text: string, kind: string}[]} badges
 * @property {string} [change]
 * @property {boolean} [is_deleted]
 * @property {Table[]} [tables]
 * @property {(Content & {who: string})[]} [buffers]
 * @typedef {{title: string, items: (Content & About)[], if_empty?: string, warning?: string}} Panel
 */

const MOODS = { ready: "○", running: "❙❙", inside: "●", waiting: "…", killed: "✕", finished: "✓", failed: "!" };
/** @type {Record<string, [string, string]>} The sign beside a line, and what a screen reader says for it. */
const MARKS = { next: ["▶", "next line:"], killed: ["✕", "killed at:"], caller: ["↳", "inside this call:"] };

/**
 * Draw one line of code, with its number, its sign and what it returned.
 * @param {Row} row
 */
function line({ number, text, mark, result }) {
  const [sign, spoken] = MARKS[mark] ?? ["", ""];
  const indent = text.length - text.trimStart().length;
  return html(
    "div",
    { class: `rl-line rl-${mark || "plain"}${number === null ? " rl-implied" : ""}` },
    html("span", { class: "rl-sign", role: spoken ? "img" : null, "aria-label": spoken || null }, sign),
    html("span", { class: "rl-number" }, number),
    html(
      "span",
      { class: "rl-source", style: `--indent: ${Math.min(indent, 40) / 2}ch` },
      text.trimStart(),
      result && html("span", { class: "rl-result" }, `→ ${result}`),
    ),
  );
}

/**
 * Draw the list of calls in the marked line, and show which are done.
 * @param {Card["calls"]} calls
 */
function callsInTheLine(calls) {
  const signs = { done: "✓ ", next: "▶ ", later: "" };
  const items = calls.map(({ name, state }) => html("code", { class: `rl-call-${state}` }, signs[state] + name));
  return html("p", { class: "rl-calls" }, "Calls in this line: ", items);
}

/**
 * Draw the card of one copy: its buttons, its status, its code and its variables.
 * @param {Card} card
 * @param {import("./dom.js").Child} controls
 * @param {boolean} isExpanded
 */
function copy(card, controls, isExpanded) {
  const isMidLine = card.calls.some((call) => call.state === "done") && card.calls.some((call) => call.state === "next");
  return html(
    "section",
    { class: `rl-card rl-mood-${card.mood}`, "aria-label": card.title },
    html("header", {}, html("strong", {}, card.title), html("span", { class: "rl-buttons" }, controls)),
    html("p", { class: "rl-status" }, html("span", { "aria-hidden": "true" }, MOODS[card.mood]), card.status),
    card.code.map((block) => html("div", { class: "rl-code" }, block.map(line))),
    (isExpanded || isMidLine) && card.calls.length > 0 && callsInTheLine(card.calls),
    card.values.length > 0 &&
      html(
        "p",
        { class: "rl-values" },
        "In its memory: ",
        card.values.map(([name, value]) => html("code", {}, `${name} = ${value}`)),
      ),
  );
}

/**
 * Draw the text that a file or a buffer holds, with any remark on it.
 * @param {Content} content
 */
function contentOf({ text, remark }) {
  return [text && html("pre", {}, text), remark && html("span", { class: "rl-remark" }, `(${remark})`)];
}

/**
 * Draw a table, such as the rows of a database or a server's log.
 * @param {Table} data
 */
function table({ title, columns, rows, earlier_rows }) {
  const wide = { colspan: Math.max(columns.length, 1), class: "rl-remark" };
  /** @param {Table["rows"][number]} row */
  const cells = ({ cells, is_new }) =>
    cells.map((cell, index) =>
      html("td", {}, cell, is_new && index === cells.length - 1 && html("span", { class: "rl-tag" }, "new")),
    );
  return html(
    "table",
    {},
    title && html("caption", {}, title),
    columns.length > 0 && html("thead", {}, html("tr", {}, columns.map((name) => html("th", { scope: "col" }, name)))),
    html(
      "tbody",
      {},
      earlier_rows > 0 && html("tr", {}, html("td", wide, `(${earlier_rows} earlier rows)`)),
      rows.map((row) => html("tr", {}, cells(row))),
      !rows.length && html("tr", {}, html("td", wide, "(none)")),
    ),
  );
}

/**
 * Draw one item of a panel, such as a file, with its badges and its content.
 * @param {Content & About} item
 */
function thing(item) {
  return html(
    "li",
    { class: item.change ? "rl-changed" : null },
    html(
      "div",
      { class: "rl-name" },
      html(item.is_deleted ? "s" : "span", {}, html("code", {}, item.name)),
      item.is_deleted && !item.change && html("span", { class: "rl-badge" }, "deleted"),
      item.badges.map(({ text, kind }) => html("span", { class: `rl-badge rl-badge-${kind}` }, text)),
      item.change && html("span", { class: "rl-tag" }, item.change),
    ),
    contentOf(item),
    html("div", { class: "rl-tables" }, item.tables?.map(table)),
    item.buffers?.map((buffer) =>
      html("div", { class: "rl-buffer" }, `Still in ${buffer.who}'s buffer, not in the file:`, contentOf(buffer)),
    ),
  );
}

/**
 * Draw a card that lists one part of the world, such as the folder.
 * @param {Panel} data
 */
function panel({ title, items, if_empty, warning }) {
  return html(
    "section",
    { class: "rl-card rl-world", "aria-label": title },
    html("header", {}, html("strong", {}, title)),
    warning && html("p", { class: "rl-warning" }, warning),
    items.length ? html("ul", {}, items.map(thing)) : html("p", { class: "rl-remark" }, if_empty),
  );
}

/**
 * Draw a whole scene: the copies, and the panels beside them.
 * @param {{copies: Card[], panels: Panel[]}} scene
 * @param {(card: Card) => import("./dom.js").Child} controlsOf
 * @param {boolean} isExpanded
 */
export function board({ copies, panels }, controlsOf, isExpanded) {
  return html(
    "div",
    { class: `rl-board rl-copies-${copies.length}` },
    html("div", { class: "rl-copies" }, copies.map((card) => copy(card, controlsOf(card), isExpanded))),
    html("div", { class: "rl-panels" }, panels.map(panel)),
  );
}
