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
  if (tag === "textarea") node.value = attributes.value ?? "";
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false && child !== "") node.append(child);
  }
  return node;
}

const FOLLOWS = Node.DOCUMENT_POSITION_FOLLOWING;
const keyOf = (node) => [node.nodeName, node.id, node.dataset?.key, node.classList?.[0]].join(" ");

/** Changes only what differs, which keeps focus, scroll positions and selected text across refreshes. */
export function show(parent, children) {
  const unused = Map.groupBy(parent.childNodes, keyOf);
  const pairs = children.filter(Boolean).map((wanted) => [unused.get(keyOf(wanted))?.shift(), wanted]);
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const [node, wanted] of pairs) {
    // A node that is moved loses its focus and its scroll position, so others are moved around it.
    const isAhead = node && next && (node === next || next.compareDocumentPosition(node) & FOLLOWS);
    if (isAhead && (node === next || node.children?.length || node === document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node ?? wanted, next);
    if (node) update(node, wanted);
  }
}

function update(node, wanted) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (wanted.data.startsWith(node.data)) node.appendData(wanted.data.slice(node.length));
    else node.data = wanted.data;
    return;
  }
  // Whether a fold is open is the user's choice.
  if (node.nodeName === "DETAILS") wanted.open = node.open;
  if (node.nodeName === "INPUT" && node !== document.activeElement) node.value = wanted.value;
  if (node.isEqualNode(wanted)) return;
  for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    // The content security policy forbids the style attribute, but not the style object.
    if (name === "style") node.style.cssText = value;
    else if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  show(node, [...wanted.childNodes]);
}
