// Building elements. Strings only ever become text nodes, so markup in data stays text.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name.replace(/^on/, ""), value);
    else if (value || value === 0 || value === "") node.setAttribute(name, value);
  }
  return show(node, children);
}

// Replaces the node's children. Those that are false, null or empty are left out.
export function show(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Runs `action` only when the values differ from the last call's, so focus and selection survive.
export function whenChanged(action) {
  let last;
  return (...values) => {
    const now = JSON.stringify(values);
    if (now === last) return;
    last = now;
    action(...values);
  };
}
