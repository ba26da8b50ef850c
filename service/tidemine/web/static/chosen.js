// The chosen itemset: its exact count now, and its support over the last flushes.

import { Chart } from "./chart.js";
import { byId, reconcile, write } from "./dom.js";
import { percent, whole } from "./format.js";
import { itemNames, keyOf } from "./names.js";
import { Panel } from "./panel.js";
import { findItems, searchBox } from "./search.js";
import { pick, state, subject } from "./state.js";

export class Chosen extends Panel {
  #chart = new Chart(byId("chart"));

  constructor(id) {
    super(id);
    searchBox(byId("item-search"), findItems, (item) => pick([item]));
    byId("follow").addEventListener("click", () => pick(null));
  }

  question() {
    byId("follow").hidden = state.picked === null;
    return subject() ? { route: "history", item: subject() } : { empty: "Pick an itemset." };
  }

  /** The history knows only what was frequent, and /count knows the present whatever it is. */
  async ask(url) {
    const past = await super.ask(url);
    const { count, support } = past.points.at(-1);
    const isKnown = count !== null && !past.approximate;
    const now = isKnown ? { count, support } : await super.ask(url.replace("history", "count"));
    return { ...past, ...now };
  }

  show({ items, count, support, window, min_count, points }) {
    reconcile(byId("chosen-items"), [items], { key: keyOf, create: itemNames });
    write(byId("chosen-support"), percent(support));
    write(
      byId("chosen-count"),
      `${whole(count)} of ${whole(window.size)}` + (count < min_count ? ", not frequent" : ""),
    );
    this.#chart.show(
      points.map((point) => ({
        time: Date.parse(point.end ?? point.time),
        support: point.support,
        least: Math.min(point.min_count / (point.size || 1), 1),
      })),
    );
    return {};
  }
}
