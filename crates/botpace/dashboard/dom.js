// Builds elements, and brings the page in line with them without disturbing whoever is using it.
// A string only ever becomes a text node or an attribute's value, so nothing is parsed as markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes | string} attributes A string is the class.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  const all = typeof attributes === "string" ? { class: attributes || null } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (value !== false && value != null)
      element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...children.filter((child) => child !== false && child != null));
  return element;
}

/**
 * @type {<Tag extends keyof HTMLElementTagNameMap>(
 *   tag: Tag, attributes?: Attributes | string, ...children: Child[]
 * ) => HTMLElementTagNameMap[Tag]}
 */
export const h = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function byId(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return element;
}

/**
 * Makes a container hold these children, reusing the nodes that it has. A child with a `data-key`
 * reuses only the node with that key, so a button never comes to stand for something else.
 *
 * @param {Element} container
 * @param {Child[]} children
 */
export function patch(container, ...children) {
  const focused = document.activeElement;
  const row = focused?.parentElement?.closest("li, tr");
  patchChildren(container, [...h("div", {}, ...children).childNodes]);
  if (focused && !focused.isConnected) {
    const heir = (row?.isConnected ? row : container).querySelector("a, button");
    const next = heir ?? document.querySelector("main");
    if (next instanceof HTMLElement) next.focus({ preventScroll: true });
  }
}

/** @param {Node} node */
function keyOf(node) {
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;
}

/**
 * @param {Element} parent
 * @param {ChildNode[]} wanted
 */
function patchChildren(parent, wanted) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const key = keyOf(node);
    spare.set(key, [...(spare.get(key) ?? []), node]);
  }
  const nodes = wanted.map((model) => {
    const node = spare.get(keyOf(model))?.shift();
    if (node) patchNode(node, model);
    return node ?? model;
  });
  for (const node of [...spare.values()].flat()) node.remove();

  let next = parent.firstChild;
  for (const node of nodes) {
    // Moving a node would take the focus from it, so the others move around it.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {ChildNode} node
 * @param {ChildNode} model
 */
function patchNode(node, model) {
  if (!(node instanceof Element && model instanceof Element)) {
    if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, [...model.childNodes]);
}
