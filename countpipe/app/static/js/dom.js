/** Building the page. Text only ever becomes a text node, so no name can turn into markup. */

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {new () => T} [type]
 * @param {ParentNode} [parent]
 * @returns {T}
 */
export function find(selector, type, parent = document) {
  const found = parent.querySelector(selector);
  if (!(found instanceof (type ?? HTMLElement))) throw new Error(`the page has no ${selector}`);
  return /** @type {T} */ (found);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {...(Node | string)} children
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @param {string} name */
export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  use.setAttribute("href", `#icon-${name}`);
  svg.append(use);
  return svg;
}

/** @param {Action} action */
export function actionButton({ label, run, isPrimary }) {
  return make("button", { type: "button", className: isPrimary ? "primary" : "", onclick: run }, label);
}

/**
 * Text that is the same is left alone, so that a screen reader does not say it again.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * @param {HTMLElement} element
 * @param {string | null | undefined} text With none, the element is hidden.
 */
export function showText(element, text) {
  element.hidden = !text;
  setText(element, text ?? "");
}

/** @type {WeakMap<Element, string>} */
const builtFrom = new WeakMap();

/**
 * Children are built again only when `facts` change, so that a button is not replaced in the middle of a click.
 * @param {Element} element
 * @param {unknown} facts
 * @param {() => (Node | string)[]} build
 */
export function rebuild(element, facts, build) {
  const key = JSON.stringify(facts);
  if (builtFrom.get(element) !== key) element.replaceChildren(...build());
  builtFrom.set(element, key);
}
