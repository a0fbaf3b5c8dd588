// Closes the side panels on a narrow screen, where they would leave a notebook a few pixels.

/**
 * Close the side panels on a narrow screen, now and whenever a file is opened.
 * @param {import("./lab.js").App} app
 */
export function makeRoomOnAPhone(app) {
  const shell = /** @type {import("@jupyterlab/application").ILabShell} */ (app.shell);
  const narrow = matchMedia("(max-width: 640px)");
  const makeRoom = () => {
    if (narrow.matches) {
      shell.collapseLeft();
      shell.collapseRight();
    }
  };
  narrow.addEventListener("change", makeRoom);
  shell.currentChanged.connect(makeRoom); // A file has been opened from the file browser.
  makeRoom();
}
