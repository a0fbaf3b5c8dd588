// Handing in with no terminal: a tab that runs `retrylab submit`, shows its report, and offers the zip.

import { ask, causeOf, element, lab } from "./lab.js";

const HAND_IN = "retrylab:hand-in";

/**
 * Save every notebook, make the zip, and return the elements that report how that went.
 * @param {import("./lab.js").App} app
 * @param {() => Promise<unknown>} saveAll
 */
async function result(app, saveAll) {
  try {
    await saveAll();
    const { report, zip } = await ask("hand-in", {});
    if (!zip) {
      return [element("p", "No zip was made."), element("pre", report)];
    }
    const href = await app.serviceManager.contents.getDownloadUrl(zip);
    return [
      element("p", "Download this zip, and upload it where your instructor asked for it. This page does not send it."),
      element("a", `Download ${zip}`, { href, download: zip, className: "retrylab-download" }),
      element("pre", report),
    ];
  } catch (error) {
    return [element("p", `No zip was made. ${causeOf(error)}`)];
  }
}

/**
 * Add the command, and let any link to `#hand-in` run it.
 * @param {import("./lab.js").App} app
 * @param {() => Promise<unknown>} saveAll
 */
export function addHandIn(app, saveAll) {
  /** @type {import("@lumino/widgets").Widget | undefined} */
  let tab;
  const execute = async () => {
    tab?.dispose(); // Its report is out of date.
    const content = new lab.Widget();
    content.addClass("retrylab-hand-in");
    tab = new lab.MainAreaWidget({ content });
    Object.assign(tab.title, { label: "Hand in", closable: true });
    app.shell.add(tab, "main");
    app.shell.activateById(tab.id);
    const heading = element("h1", "Hand in your work");
    content.node.append(heading, element("p", "Saving your notebooks, and checking each answer. This may take a minute."));
    content.node.replaceChildren(heading, ...(await result(app, saveAll)));
  };
  app.commands.addCommand(HAND_IN, { label: "Hand in", caption: "Make the zip for your instructor", execute });

  const follow = (/** @type {MouseEvent} */ event) => {
    if (event.target instanceof Element && event.target.closest('a[href$="#hand-in"]')) {
      event.preventDefault();
      event.stopPropagation();
      void execute();
    }
  };
  document.addEventListener("click", follow, { capture: true });
}
