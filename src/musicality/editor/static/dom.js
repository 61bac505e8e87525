// Small helpers for the page. Text only ever goes in as text, never as markup.

/** @type {(id: string) => any} */
export const byId = (id) => document.getElementById(id);

/** @param {string} tag @param {object} properties @param {...(Node | string)} children @returns {any} */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Set a node's text, without making the browser lay it out again when it is the same. */
export function setText(node, text) {
  if (node.textContent !== String(text)) node.textContent = text;
}

export const plural = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function clock(seconds, decimals = 0) {
  const scale = 10 ** decimals;
  const shown = Math.floor(Math.max(0, seconds) * scale + 1e-6) / scale;
  const rest = (shown % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return `${Math.floor(shown / 60)}:${rest}`;
}

export const dateAndTime = (milliseconds) => new Date(milliseconds).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

let toastTimer = 0;

/**
 * Say what just happened. An `offer` adds a button, and stays until it is dealt with.
 * @param {string} message @param {{bad?: boolean, offer?: {label: string, run: () => unknown} | null}} options
 */
export function toast(message, { bad = false, offer = null } = {}) {
  const node = byId("toast");
  node.replaceChildren(element("span", {}, message));
  if (offer) {
    const onclick = () => {
      hideToast();
      offer.run();
    };
    node.append(element("button", { className: "quiet", onclick }, offer.label, element("kbd", {}, "I")));
  }
  node.firstChild.onclick = hideToast;
  node.className = bad ? "bad" : "";
  node.hidden = false;
  clearTimeout(toastTimer);
  if (!offer) toastTimer = setTimeout(hideToast, bad ? 9000 : 3000 + 30 * message.length);
}

/** An event handler that runs an async `action`, and says `what` went wrong if it fails. */
export const reporting = (what, action) => (event) => (
  action(event).catch((error) => toast(`${what}: ${error.message}`, { bad: true })));

export function hideToast() {
  byId("toast").hidden = true;
  byId("toast").replaceChildren();
}
