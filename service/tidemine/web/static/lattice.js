// The closed itemsets one step from the chosen one: smaller ones to the left, larger to the right.

import { button, html, reconcile, svg, write } from "./dom.js";
import { short, whole } from "./format.js";
import { itemNames, keyOf } from "./names.js";
import { Panel } from "./panel.js";
import { pick, subject } from "./state.js";

const MOST = 6;
const [TOP_WIDTH, CENTRE_WIDTH, GUTTER] = [74, 48, 20];

export class Lattice extends Panel {
  question() {
    return subject()
      ? { route: "lattice", item: subject(), limit: MOST }
      : { empty: "Pick an itemset." };
  }

  show({ closure, parents, children, total_parents, total_children }) {
    if (!closure) return { empty: "It is not frequent now, so it has no place in the lattice." };
    const { width, height } = this.body.getBoundingClientRect();
    // A lone item has only the top before it, which needs little room.
    const half = (width - CENTRE_WIDTH) / 2 - GUTTER;
    const left = parents.some(({ items }) => items.length) ? half : TOP_WIDTH;
    const centre = { ...closure, side: 0, x: left + GUTTER, y: height / 2, width: CENTRE_WIDTH };
    const right = centre.x + CENTRE_WIDTH + GUTTER;
    const column = (concepts, side, x, width) =>
      concepts.map((concept, at) => {
        const y = height / 2 + ((at - (concepts.length - 1) / 2) * height) / MOST;
        return { ...concept, side, x, y, width };
      });
    const others = [...column(parents, -1, 0, left), ...column(children, 1, right, width - right)];
    this.body.firstChild.replaceChildren(...others.map((other) => link(centre, other)));
    reconcile(this.body.lastChild, [centre, ...others], {
      key: (concept) => keyOf(closure.items) + keyOf(concept.items),
      create: (concept) => box(concept, closure.items),
      update: (node, { x, y, width, count }) => {
        Object.assign(node.style, { left: `${x}px`, top: `${y}px`, width: `${width}px` });
        write(node.lastChild, count < 10_000 ? whole(count) : short(count));
      },
    });
    const implied = closure.items.length - (subject()?.length ?? Infinity);
    const steps = `${whole(total_parents)} smaller and ${whole(total_children)} larger, a step away`;
    return { about: implied > 0 ? `Always with ${whole(implied)} more; ${steps}` : steps };
  }
}

/** A neighbour is named by what it lacks or adds. */
function box({ items, side }, centre) {
  const count = html("small");
  if (!side) return html("div", { class: "concept centre", title: itemNames(items).title }, count);
  if (!items.length)
    return html("div", { class: "concept", title: "All transactions" }, "all", count);
  const [larger, smaller] = side > 0 ? [items, centre] : [centre, items];
  const difference = larger.filter((item) => !smaller.includes(item));
  const label =
    side < 0 && items.length <= difference.length
      ? itemNames(items)
      : itemNames(difference, side > 0 ? "+ " : "− ");
  return button("concept pick", () => pick(items), label, count);
}

function link(centre, other) {
  const [from, to] = other.side < 0 ? [other, centre] : [centre, other];
  const [start, middle] = [from.x + from.width, from.x + from.width + GUTTER / 2];
  return svg("path", {
    d: `M${start} ${from.y}C${middle} ${from.y} ${middle} ${to.y} ${to.x} ${to.y}`,
    "stroke-width": 1.5,
  });
}
