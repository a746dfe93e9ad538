// Building elements. A string always becomes a text node, so users' text cannot turn into markup.

const SVG = "http://www.w3.org/2000/svg";
const isShown = (value) => value !== null && value !== undefined && value !== false;

/** `on…` attributes are listeners. Children may be nested lists; null, undefined and false are left out. */
export function el(tag, attributes, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes, ...children) {
  return build(document.createElementNS(SVG, tag), attributes, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

export const link = (href, text, attributes) => el("a", { href, ...attributes }, text);
export const newTab = (href, text, attributes) =>
  link(href, text, { target: "_blank", rel: "noopener", ...attributes });
export const button = (text, onclick, attributes) => el("button", { type: "button", onclick, ...attributes }, text);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isShown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}
