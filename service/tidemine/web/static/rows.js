// A list of patterns: each row is a button with a label, a figure, a remark and perhaps a bar.

import { button, html, reconcile, set, write } from "./dom.js";

/** A row is {key, label(), figure, remark, pick()}, and may have {title, share, isChosen}. */
export function showRows(list, rows) {
  reconcile(list, rows, { key: (row) => row.key, create, update });
}

function create(row) {
  const bar = row.share === undefined ? [] : [html("span", { class: "bar" })];
  const label = html("span", { class: "label" }, ...row.label(), ...bar);
  const figure = html("span", { class: "figure" }, html("b"), html("small"));
  return html("li", {}, button("row pick", row.pick, label, figure));
}

function update(node, row) {
  set(node.firstChild, { "aria-current": Boolean(row.isChosen) });
  const figure = node.querySelector(".figure");
  figure.title = row.title ?? "";
  write(figure.firstChild, row.figure);
  write(figure.lastChild, row.remark);
  node.querySelector(".bar")?.style.setProperty("width", `${100 * row.share}%`);
}
