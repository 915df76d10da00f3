// Builds elements. Text only ever becomes a text node, so nothing in a record is read as markup.

const byId = (id) => document.getElementById(id);
const grouped = new Intl.NumberFormat("en-US").format;
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format;
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS(byId("plot").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/** Whether a key is one of the browser's own shortcuts, such as Alt+← for Back. */
const isShortcut = (event) => event.altKey || event.ctrlKey || event.metaKey;

/** The index that a navigation key moves to among `count` things, or undefined for another key. */
function movedBy(event, index, count, [back, forward]) {
  const moves = { [back]: -1, [forward]: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
  if (isShortcut(event) || !(event.key in moves) || count === 0) return undefined;
  return clamp(index + moves[event.key], 0, count - 1);
}
