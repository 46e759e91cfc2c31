// dom.js: describes a page with h(), and changes the document to match the description.
//
// An element that is described again stays where it is, with its focus and what was typed into it.
// A string only ever becomes text, never markup.

/** @typedef {{tag: string, attributes: Record<string, any>, children: (Shape | string)[]}} Shape */
/** @typedef {Shape | string | number | false | null | undefined | Contents} Content */
/** @typedef {Content[]} Contents */

/** @type {WeakMap<Node, Shape>} */
const shapes = new WeakMap();
/** @type {(() => void) | undefined} */
let draw;
let isDrawDue = false;

/**
 * Some attributes are special. `key` tells an element from its siblings, and `onshown` is called
 * once it is in the document. `value` is applied only when it changes, so it does not undo typing.
 * @param {string} selector A tag, and any classes: "td.number".
 * @param {Record<string, any>} [attributes] One that is false or undefined is left out.
 * @param {Content[]} contents
 * @returns {Shape}
 */
export function h(selector, attributes = {}, ...contents) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, attributes.class].filter(Boolean).join(" ");
  return { tag, attributes: { ...attributes, class: names || false }, children: flatten(contents) };
}

/**
 * What is left out becomes an empty text, so that its siblings keep their places.
 * @param {Content} content
 * @returns {(Shape | string)[]}
 */
function flatten(content) {
  if (Array.isArray(content)) return content.flatMap(flatten);
  return [typeof content === "number" ? String(content) : content || ""];
}

/**
 * A date that is half typed has an empty value, and setting that again would clear it.
 * @param {HTMLInputElement} field
 * @param {string} value
 */
function setValue(field, value) {
  if (field.value !== value || field instanceof HTMLOptionElement) field.value = value;
}

/**
 * @param {any} element
 * @param {Shape} shape
 */
function updateElement(element, shape) {
  const before = shapes.get(element)?.attributes ?? {};
  shapes.set(element, shape);
  for (const name of Object.keys({ ...before, ...shape.attributes })) {
    const value = shape.attributes[name];
    if (name === "checked" || name.startsWith("on")) element[name] = value ?? null;
    else if (name === "key" || value === before[name]) continue;
    else if (name === "value") setValue(element, value ?? "");
    else if (name === "style")
      element.style.cssText = value; // the policy forbids the attribute
    else if (value === false || value === undefined) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : value);
  }
  updateChildren(element, shape.children);
}

/**
 * Gives each a name that says which of its siblings it is.
 * @param {(Shape | string)[]} siblings
 */
function identify(siblings) {
  let place = 0;
  return siblings.map((each) => {
    if (typeof each === "string") return `${place++} text`;
    const { key } = each.attributes;
    return key === undefined ? `${place++} ${each.tag}` : `${each.tag} ${key}`;
  });
}

/**
 * @param {Element} parent
 * @param {Shape | string} child
 */
function create(parent, child) {
  if (typeof child === "string") return document.createTextNode(child);
  return child.tag === "svg" || parent instanceof SVGElement
    ? document.createElementNS("http://www.w3.org/2000/svg", child.tag)
    : document.createElement(child.tag);
}

/**
 * @param {Element} parent
 * @param {(Shape | string)[]} children
 */
function updateChildren(parent, children) {
  const old = [...parent.childNodes];
  const oldNames = identify(old.map((node) => shapes.get(node) ?? ""));
  const spare = new Map(
    old.flatMap((node, i) =>
      shapes.has(node) || node instanceof Text ? [[oldNames[i], node]] : [],
    ),
  );
  const nodes = identify(children).map((name, i) => {
    const node = spare.get(name) ?? create(parent, children[i]);
    spare.delete(name);
    return node;
  });
  const kept = new Set(nodes);
  for (const node of old) if (!kept.has(node)) node.remove();

  let next = parent.firstChild;
  nodes.forEach((node, i) => {
    const [child, isNew] = [children[i], !node.parentNode];
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (typeof child !== "string") {
      updateElement(node, child);
      if (isNew) child.attributes.onshown?.(node);
    } else if (node.nodeValue !== child) node.nodeValue = child;
  });
}

/**
 * @param {Element} place
 * @param {() => Content} describe Is called for each redraw.
 */
export function mount(place, describe) {
  draw = () => {
    isDrawDue = false;
    const focused = document.activeElement;
    updateChildren(place, flatten(describe()));
    // An element loses the focus when its row moves.
    if (document.activeElement === document.body && focused instanceof HTMLElement)
      focused.focus({ preventScroll: true });
  };
  draw();
}

export function redraw() {
  if (!isDrawDue && draw) queueMicrotask(draw);
  isDrawDue = Boolean(draw);
}
