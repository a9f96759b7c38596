// Builds elements and brings the page up to date. Strings only ever become text nodes and attribute values.

const SVG_TAGS = new Set(["svg", "path", "rect", "text", "title"]);

/** An element. Children that are null, false or "" are left out, and `style` is an object. */
export function el(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false && child !== "") node.append(child);
  }
  return node;
}

/** Changes only what differs, which keeps focus, scroll positions and selected text across refreshes. */
export function show(parent, children) {
  const wanted = children.filter(Boolean);
  const present = [...parent.childNodes];
  wanted.forEach((node, index) => (index < present.length ? update(present[index], node) : parent.append(node)));
  present.slice(wanted.length).forEach((node) => node.remove());
}

function update(node, wanted) {
  if (node.nodeName !== wanted.nodeName || node.dataset?.key !== wanted.dataset?.key) {
    node.replaceWith(wanted);
  } else if (node.nodeType === Node.TEXT_NODE) {
    if (wanted.data.startsWith(node.data)) node.appendData(wanted.data.slice(node.length));
    else node.data = wanted.data;
  } else if (!node.isEqualNode(wanted)) {
    for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of wanted.attributes) {
      // The content security policy forbids the style attribute, but not the style object.
      if (name === "style") node.style.cssText = value;
      else if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    show(node, [...wanted.childNodes]);
  }
}
