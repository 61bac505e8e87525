// @ts-check
// What the panels' controls have in common.

import { element } from "#editor/dom.js";

/** One of the symbols in index.html. @param {string} name */
export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#${name}-icon`);
  svg.setAttribute("aria-hidden", "true");
  svg.append(use);
  return svg;
}

/** Make a row of buttons one stop for the Tab key, with the arrow keys to move in it. @param {HTMLElement} row @param {(button: HTMLElement) => void} [onMove] */
export function withArrowKeys(row, onMove) {
  const buttons = [...row.querySelectorAll("button")];
  const makeStop = (/** @type {EventTarget | null} */ stop) => buttons.forEach((button) => (button.tabIndex = button === stop ? 0 : -1));
  makeStop(buttons[0]);
  row.addEventListener("focusin", ({ target }) => makeStop(target));
  row.onkeydown = (event) => {
    const from = buttons.findIndex((button) => button === event.target);
    const to = { ArrowLeft: from - 1, ArrowRight: (from + 1) % buttons.length, Home: 0, End: -1 }[event.key];
    const button = to === undefined ? undefined : buttons.at(to);
    if (!button) return;
    event.preventDefault();
    button.focus();
    onMove?.(button);
  };
  return row;
}

/** Offer a file as a download. @param {Blob} content @param {string} name */
export function download(content, name) {
  const href = URL.createObjectURL(content);
  element("a", { href, download: name }).click();
  // The browser may ask where to save it before it reads the address.
  setTimeout(() => URL.revokeObjectURL(href), 120_000);
}
