// A cart to try, and what the job recommends for it.

import { button, byId, html, reconcile } from "./dom.js";
import { roughPercent, times } from "./format.js";
import { itemNames, keyOf, plain } from "./names.js";
import { Panel } from "./panel.js";
import { showRows } from "./rows.js";
import { findItems, searchBox } from "./search.js";
import { change, state, subject } from "./state.js";

const contents = () => state.cart ?? subject() ?? [];
const add = (item) => change({ cart: [...new Set([...contents(), item])] });
const remove = (item) => change({ cart: contents().filter((other) => other !== item) });

export class Cart extends Panel {
  constructor(id) {
    super(id);
    searchBox(byId("cart-search"), findItems, add);
  }

  question() {
    if (state.job.settings.recommend)
      return { route: "recommend", item: contents(), k: 4, fill: true };
    return { off: "Start the job with --recommend to try recommendations." };
  }

  show({ recommendations }) {
    reconcile(byId("cart-items"), contents(), { key: (item) => item, create: chip });
    showRows(this.body.lastChild, recommendations.map(row));
    return { about: "Pick a suggestion to add it" };
  }
}

function chip(item) {
  const node = button("chip pick", () => remove(item), itemNames([item]));
  node.ariaLabel = `Remove ${plain([item])}`;
  return node;
}

function row({ item, confidence, lift, because, popular }) {
  return {
    key: keyOf([item]) + keyOf(because),
    label: () => [
      itemNames([item]),
      html("small", {}, popular ? "popular" : itemNames(because, "because of ")),
    ],
    figure: roughPercent(confidence),
    remark: popular ? "of all" : `${times(lift)} lift`,
    title: "The confidence and lift of the rule behind it",
    pick: () => add(item),
  };
}
