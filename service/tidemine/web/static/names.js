// Items on the page. Each is isolated, so that its direction marks cannot reorder its neighbours.

import { html } from "./dom.js";

// Controls would be invisible, and a stray isolate or paragraph mark could break out of a <bdi>.
const UNSAFE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
const QUALIFIED = /^(.+?)( \([^()]+\))$/;

export const keyOf = (items) => JSON.stringify([...items].sort());

export const spelled = (name) =>
  name.replace(UNSAFE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** For titles and labels, which cannot hold elements. */
export const plain = (items) => items.map((name) => `\u2068${spelled(name)}\u2069`).join(" + ");

/** A remark in brackets at the end, such as a category, is set in a quieter colour. */
export function itemName(name) {
  const [, main, remark] = QUALIFIED.exec(spelled(name)) ?? [null, spelled(name)];
  const parts = [html("span", {}, main), ...(remark ? [html("small", {}, remark)] : [])];
  return html("bdi", { class: "item" }, ...parts);
}

export function itemNames(items, before = "") {
  const names = items.flatMap((name, at) => [at ? " + " : before, itemName(name)]);
  // On one line, a few names share the room, so that a long first one does not hide the others.
  const kind = items.length === 2 || items.length === 3 ? "items few" : "items";
  return html("span", { class: kind, title: plain(items) }, ...names);
}
