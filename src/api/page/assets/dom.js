// Builds and updates elements. Text only ever becomes a text node, so it cannot turn into markup.

/** @typedef {Node | string | number | false | null | undefined} Child */

/**
 * @param {string} selector A tag with classes, such as `a.name`.
 * @param {Record<string, string | boolean>} attributes False leaves one out.
 * @param {...(Child | Child[])} children
 */
export function element(selector, attributes, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (classes.length > 0) made.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false) setAttribute(made, name, value === true ? "" : value);
  }
  made.append(...nodes(children.flat()));
  return made;
}

/** An element with no attributes. @param {string} selector @param {...(Child | Child[])} children */
export function box(selector, ...children) {
  return element(selector, {}, ...children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Changes only what differs, so that focus, selection and scrolling survive an update.
 * A child with a `data-key` keeps its element when the order changes.
 * @param {Element} parent @param {Child[]} children
 */
export function update(parent, children) {
  const wanted = nodes(children);
  const wantedKeys = new Set(wanted.map(keyOf));
  /** @type {Map<string, ChildNode>} */
  const keyed = new Map();
  for (const child of [...parent.childNodes]) {
    const key = keyOf(child);
    if (key === undefined) continue;
    if (wantedKeys.has(key)) keyed.set(key, child);
    else child.remove();
  }
  let next = parent.firstChild;
  for (const node of wanted) {
    const key = keyOf(node);
    const unkeyed = next && keyOf(next) === undefined ? next : undefined;
    const old = key === undefined ? unkeyed : keyed.get(key);
    const placed = old?.nodeName === node.nodeName ? adapt(old, node) : node;
    if (key !== undefined) keyed.delete(key);
    if (placed === next) next = next.nextSibling;
    else parent.insertBefore(placed, next);
  }
  while (next) {
    const stale = next;
    next = next.nextSibling;
    stale.remove();
  }
}

/** @param {Node} old @param {Node} wanted */
function adapt(old, wanted) {
  if (old.isEqualNode(wanted)) return old;
  if (old instanceof HTMLElement && wanted instanceof HTMLElement) {
    for (const name of old.getAttributeNames()) {
      if (!wanted.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (old.getAttribute(name) !== value) setAttribute(old, name, value);
    }
    update(old, [...wanted.childNodes]);
  } else {
    old.nodeValue = wanted.nodeValue;
  }
  return old;
}

/** @param {HTMLElement} target @param {string} name @param {string} value */
function setAttribute(target, name, value) {
  // The content security policy refuses the attribute, but not the property.
  if (name === "style") target.style.cssText = value;
  else target.setAttribute(name, value);
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof HTMLElement ? node.dataset.key : undefined;
}

/** @param {Child[]} children */
function nodes(children) {
  const present = children.filter((child) => child !== false && child !== null && child !== undefined);
  return present.map((child) => (child instanceof Node ? child : document.createTextNode(String(child))));
}
