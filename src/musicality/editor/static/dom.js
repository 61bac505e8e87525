// Small helpers for the page. Text only ever goes in as text, never as markup.

export const byId = (id) => document.getElementById(id);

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

let toastTimer = 0;

/** Say what just happened. An `offer`, {label, run}, adds a button. */
export function toast(message, { bad = false, offer = null } = {}) {
  const node = byId("toast");
  node.replaceChildren(element("span", {}, message));
  if (offer) {
    const onclick = () => {
      hideToast();
      offer.run();
    };
    node.append(element("button", { className: "quiet", onclick }, offer.label, element("kbd", {}, "Y")));
  }
  node.className = bad ? "bad" : "";
  node.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(hideToast, bad || offer ? 9000 : 3000);
}

export function hideToast() {
  byId("toast").hidden = true;
  byId("toast").replaceChildren();
}
