// The pieces that the panels share.
import { element, show, whenChanged } from "./dom.js";
import { readable } from "./exact.js";

export const badge = (tone, text = tone) => element("span", { class: `badge ${tone}` }, text);
export const code = (text) => element("code", {}, text);
export const actions = (...children) => element("div", { class: "actions" }, children);
export const quiet = (text) => element("p", { class: "quiet" }, text);

export function card(id, title, ...children) {
  return element("section", { id, class: "card", "aria-label": title },
    element("h2", {}, title), children);
}

export function notice(tone, title, message, ...more) {
  return element("div", { class: `notice ${tone}` },
    element("strong", {}, title), element("p", {}, message), more);
}

export function grid(label, headings, rows) {
  const line = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  return element("div", { class: "scroller", role: "group", "aria-label": label, tabindex: 0 },
    element("table", {},
      element("thead", {}, line("th", headings)),
      element("tbody", {}, rows.map((cells) => line("td", cells)))));
}

// A JSON value as the daemon spelled it.
export function value(json) {
  return element("code", { class: json === "null" && "quiet" }, readable(json));
}

// A list to choose from. `offer` takes [value, label] pairs, and keeps the choice if it is among
// them.
export function chooser(label, onchange) {
  const node = element("select", { "aria-label": label, onchange });
  const offer = whenChanged((options) => {
    const chosen = node.value;
    show(node, options.map(([value, text]) =>
      element("option", { value, selected: value === chosen }, text)));
  });
  return { node, offer };
}

export function searchBox(label, oninput) {
  return element("input", { type: "search", placeholder: label, "aria-label": label, oninput });
}

// It stays focusable while it works, which a disabled button would not.
export function button(label, work, attributes = {}) {
  const node = element("button", { type: "button", ...attributes }, label);
  node.addEventListener("click", async () => {
    if (node.hasAttribute("aria-busy")) return;
    node.setAttribute("aria-busy", "true");
    await work();
    node.removeAttribute("aria-busy");
  });
  return node;
}
