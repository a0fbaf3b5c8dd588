// Builds elements from data, and updates a page in place so that focus and clicks are never lost.

/**
 * Send an action to whatever holds the state. It resolves when the new view has been shown, with any reply.
 * @typedef {(action: object, onProgress?: (count: number) => void) => Promise<any>} Ask
 * @typedef {(element: HTMLElement, ask: Ask) => {show: (view: any) => void, close?: () => void}} Mount
 * @typedef {Node | string | number | false | null | undefined | any[]} Child An array holds more children.
 * @typedef {Record<string, string | number | boolean | null | undefined>} Attributes
 */

const TAKES_KEYS = ["button", "input", "select", "summary", "textarea"];
/** Without this, JupyterLab takes keys such as "m" and "d" as commands. It must be on the focused element itself. */
const OWN_KEYS = { "data-lm-suppress-shortcuts": "true" };

/**
 * Give an element these attributes and children, and return it. Empty values are left out.
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, String(value));
    }
  }
  for (const child of children) {
    if (Array.isArray(child)) {
      filled(element, {}, child);
    } else if (child || child === 0) {
      element.append(child instanceof Node ? child : String(child));
    }
  }
  return element;
}

/**
 * Make an HTML element. A string among its children is always text, and never markup.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), TAKES_KEYS.includes(tag) ? { ...attributes, ...OWN_KEYS } : attributes, children);
}

/**
 * Make an SVG element. A string among its children is always text, and never markup.
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Show the parts of a text that are between backticks as code.
 * @param {string} text
 */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? html("code", {}, part) : part));
}

/**
 * Make a button. One that cannot be used keeps its focus, and says `whyNot`.
 * @param {string} label
 * @param {string} action
 * @param {{whyNot?: string | false, name?: string, isMain?: boolean, pressed?: boolean}} options
 */
export function button(label, action, { whyNot, name, isMain, pressed } = {}) {
  const attributes = {
    type: "button",
    class: isMain ? "rl-main" : null,
    "data-action": action,
    "aria-label": name,
    "aria-disabled": whyNot ? "true" : null,
    "aria-pressed": pressed === undefined ? null : String(pressed),
    title: whyNot,
  };
  return html("button", attributes, label);
}

/**
 * Call `listener` with the action of each button that is pressed inside `element`.
 * @param {HTMLElement} element
 * @param {(action: string) => void} listener
 */
export function onPress(element, listener) {
  element.addEventListener("click", (event) => {
    const pressed = event.target instanceof Element && event.target.closest("button[data-action]");
    if (pressed && !pressed.hasAttribute("aria-disabled")) {
      listener(pressed.getAttribute("data-action") ?? "");
    }
  });
}

/**
 * Make the children of `old` look like those of `fresh`. An element with `data-keep` is left as the user has it.
 * @param {Element} old
 * @param {Element} fresh
 */
export function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((child, index) => {
    const present = old.childNodes[index];
    if (!present) {
      old.append(child);
    } else if (present.nodeName !== child.nodeName) {
      present.replaceWith(child);
    } else if (present instanceof Element && child instanceof Element) {
      patchElement(present, child);
    } else if (present.nodeValue !== child.nodeValue) {
      present.nodeValue = child.nodeValue;
    }
  });
  while (old.childNodes.length > wanted.length) {
    old.lastChild?.remove();
  }
}

/**
 * Make the attributes and the children of `old` look like those of `fresh`. An open fold stays open.
 * @param {Element} old
 * @param {Element} fresh
 */
function patchElement(old, fresh) {
  if (old.hasAttribute("data-keep") && fresh.hasAttribute("data-keep")) {
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") {
      old.removeAttribute(name);
    }
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) {
      old.setAttribute(name, value);
    }
  }
  patch(old, fresh);
}

/**
 * Return a number with its noun, as in "1 move" or "2 moves".
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
