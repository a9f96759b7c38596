// Draws boxes and arrows from left to right, in layers.

import { el } from "./dom.js";

const MARGIN = 6;
const GAP = 16;
const LANE = 6;

/** Each node's layer is its longest way from a root. An edge that closes a cycle does not count. */
function assignLayers(nodes, edges) {
  const parents = Map.groupBy(edges, (edge) => edge.to);
  const layers = new Map();
  const layerOf = (id) => {
    if (!layers.has(id)) {
      layers.set(id, -1);
      layers.set(id, (parents.get(id) ?? []).reduce((most, edge) => Math.max(most, layerOf(edge.from) + 1), 0));
    }
    return layers.get(id);
  };
  return new Map(nodes.map((node) => [node.id, layerOf(node.id)]));
}

/** Puts each box level with its parents, as far as its neighbours allow. */
function stack(column) {
  const middle = (box) => box.y + box.height / 2;
  const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
  for (const box of column) box.goal = box.parents.length ? mean(box.parents.map(middle)) : 0;
  column.sort((a, b) => a.goal - b.goal);
  let free = -Infinity;
  for (const box of column) {
    box.y = Math.max(free, box.goal - box.height / 2);
    free = box.y + box.height + GAP;
  }
  const drift = mean(column.map((box) => middle(box) - box.goal));
  for (const box of column) box.y -= drift;
}

/** An edge that skips layers gets a lane in each, so that it never passes behind a box. */
function arrange(nodes, edges, { width, height, spacing }) {
  const layers = assignLayers(nodes, edges);
  const columns = [];
  const add = (layer, box) => {
    (columns[layer] ??= []).push(Object.assign(box, { x: MARGIN + layer * (width + spacing), parents: [] }));
    return box;
  };
  const boxes = new Map(nodes.map((node) => [node.id, add(layers.get(node.id), { height })]));
  const ways = edges.map((edge) => {
    const way = [boxes.get(edge.from)];
    for (let layer = layers.get(edge.from) + 1; layer < layers.get(edge.to); layer++) {
      way.push(add(layer, { height: LANE }));
    }
    way.push(boxes.get(edge.to));
    if (layers.get(edge.from) < layers.get(edge.to)) way.slice(1).forEach((box, step) => box.parents.push(way[step]));
    return way;
  });
  columns.forEach(stack);
  const all = columns.flat();
  const top = all.reduce((least, box) => Math.min(least, box.y), Infinity);
  for (const box of all) box.y += MARGIN - top;
  const size = {
    width: columns.length * (width + spacing) - spacing + 2 * MARGIN,
    height: all.reduce((most, box) => Math.max(most, box.y + box.height), 0) + MARGIN,
  };
  return { boxes, ways, size };
}

function arrow(edge, way, width) {
  const levels = way.map((box) => box.y + box.height / 2);
  let d = `M${way[0].x + width} ${levels[0]}`;
  for (let step = 1; step < way.length; step++) {
    const bend = (way[step - 1].x + width + way[step].x) / 2;
    d += `C${bend} ${levels[step - 1]} ${bend} ${levels[step]} ${way[step].x - 6} ${levels[step]}`;
    if (step < way.length - 1) d += `h${width + 6}`;
  }
  // Edges bunch where they leave a box, so a label sits on its edge's own lane, or near its tip.
  const lane = way.length > 2;
  const x = lane ? way[1].x + width / 2 : (way[0].x + width + way[1].x) / 2;
  const at = { x, y: lane ? levels[1] + 4 : (levels[0] + 2 * levels[1]) / 3 - 5 };
  const label = edge.label?.length > 14 ? `${edge.label.slice(0, 13)}…` : edge.label;
  return [
    el("path", { class: `edge ${edge.class}`, d }),
    el("path", { class: `tip ${edge.class}`, d: `M${way.at(-1).x} ${levels.at(-1)}l-7-4v8z` }),
    label && el("text", at, label, el("title", {}, edge.label)),
  ];
}

/** `nodes` are `{id, element}`, and `edges` are `{from, to, class, label}`. */
export function graph(nodes, edges, shape) {
  if (!nodes.length) return null;
  const { boxes, ways, size } = arrange(nodes, edges, shape);
  const pixels = (lengths) => Object.fromEntries(Object.entries(lengths).map(([name, n]) => [name, `${n}px`]));
  for (const { id, element } of nodes) {
    const { x, y } = boxes.get(id);
    Object.assign(element.style, pixels({ left: x, top: y, width: shape.width, height: shape.height }));
  }
  // A graph shrinks to fit while its text stays legible. A wider one scrolls.
  const room = document.getElementById("main").clientWidth - 84;
  const zoom = Math.min(1, Math.max(0.75, room / size.width)).toFixed(3);
  const arrows = el("svg", size, edges.map((edge, index) => arrow(edge, ways[index], shape.width)));
  const drawing = el("div", { style: { ...pixels(size), zoom } }, arrows, nodes.map((node) => node.element));
  return el("div", { class: "graph" }, drawing);
}
