// The only code that makes elements. Data becomes text nodes and attribute values, so it is never parsed as markup.

const keys = new WeakMap();
const kept = new WeakSet();

/**
 * An element. `onNAME` adds a listener, `style` is an object, and false or null leaves an attribute or a child out.
 * `key` and `keep` are for `patch`.
 */
export function h(tag, { key, keep, style, ...attributes } = {}, ...children) {
  const element = document.createElement(tag);
  if (key !== undefined) keys.set(element, key);
  if (keep) kept.add(element);
  Object.assign(element.style, style);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodesOf(children));
  return element;
}

/**
 * Makes `parent` hold `children`, changing in place what is there, so that a refresh keeps the focus, the selection
 * and what is unfolded. Elements pair up by `key`, or else in order. One marked `keep` is left as it is. An element
 * keeps its first listeners, so its key must cover whatever they refer to.
 */
export function patch(parent, ...children) {
  const focused = document.activeElement;
  const present = Map.groupBy(parent.childNodes, identityOf);
  const wanted = nodesOf(children).map((node) => {
    const old = present.get(identityOf(node))?.shift();
    return old ? update(old, node) : node;
  });
  for (const unpaired of present.values()) unpaired.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  // Moving an element takes the focus from it. If it is gone, the focus stays as near as it can.
  if (focused && document.activeElement === document.body && focused !== document.body) {
    (focused.isConnected ? focused : parent.closest("[tabindex]"))?.focus({ preventScroll: true });
  }
}

function update(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (!kept.has(old)) {
    for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "open" || value === old.getAttribute(name)) continue;
      // The content security policy forbids the attribute, but not the property.
      if (name === "style") old.style.cssText = fresh.style.cssText;
      else if (value === null) old.removeAttribute(name);
      else old.setAttribute(name, value);
    }
    patch(old, [...fresh.childNodes]);
  }
  return old;
}

function identityOf(node) {
  return `${node.nodeName} ${kept.has(node)} ${keys.get(node) ?? ""}`;
}

function nodesOf(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Node ? child : new Text(child)));
}

export function randomId(bytes) {
  const values = crypto.getRandomValues(new Uint8Array(bytes));
  return Array.from(values, (value) => value.toString(16).padStart(2, "0")).join("");
}
