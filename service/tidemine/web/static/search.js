// A box that finds one name among thousands: the job does the matching, and sends the best few.

import { address, call } from "./api.js";
import { html, set } from "./dom.js";
import { whole } from "./format.js";
import { itemNames } from "./names.js";
import { state } from "./state.js";

const TYPING_MILLISECONDS = 120;

export async function findItems(text) {
  const { items, total } = await call(
    address("items", { segment: state.segment, q: text || null, limit: 8 }),
  );
  return { total, matches: items.map(({ item, count }) => ({ name: item, count })) };
}

/** `find(text)` gives {total, matches: [{name, count}]}, and `pick(name)` takes the choice. */
export function searchBox(input, find, pick) {
  const list = html("ul", { id: `${input.id}-matches`, role: "listbox", hidden: "" });
  set(input, {
    role: "combobox",
    autocomplete: "off",
    "aria-controls": list.id,
    "aria-expanded": false,
  });
  input.maxLength = 200;
  input.after(list);
  let [matches, active, turn, timer, searching] = [[], 0, 0, null, null];

  function reveal(isOpen) {
    list.hidden = !isOpen;
    set(input, { "aria-expanded": isOpen });
  }

  function close() {
    clearTimeout(timer);
    [matches, timer, turn] = [[], null, turn + 1];
    input.value = "";
    input.removeAttribute("aria-activedescendant");
    reveal(false);
  }

  function activate(at) {
    active = (at + matches.length) % matches.length;
    matches.forEach((_, row) => set(list.children[row], { "aria-selected": row === active }));
    if (matches.length) set(input, { "aria-activedescendant": list.children[active].id });
  }

  function choose(at) {
    const match = matches[at];
    if (!match) return;
    close();
    pick(match.name);
  }

  function option({ name, count }, at) {
    const size = html("small", {}, count === null ? "" : whole(count));
    const node = html("li", { id: `${list.id}-${at}`, role: "option" }, itemNames([name]), size);
    node.addEventListener("click", () => choose(at));
    return node;
  }

  async function show(mine) {
    const found = await find(input.value.trim()).catch((error) => ({ matches: [], error }));
    if (mine !== turn) return;
    matches = found.matches;
    const more =
      found.total > matches.length && `${whole(found.total - matches.length)} more: type to narrow`;
    const note = found.error?.message || more || (!matches.length && "No match");
    list.replaceChildren(
      ...matches.map(option),
      ...(note ? [html("li", { role: "none" }, note)] : []),
    );
    activate(0);
    reveal(true);
  }

  function search() {
    clearTimeout(timer);
    timer = null;
    searching = show(++turn);
  }

  input.addEventListener("click", search);
  input.addEventListener("blur", close);
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(search, TYPING_MILLISECONDS);
  });
  // A press on the list would blur the box, and close the list before the click.
  list.addEventListener("mousedown", (event) => event.preventDefault());
  input.addEventListener("keydown", async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      if (list.hidden) search();
      else activate(active + step);
    } else if (event.key === "Escape") close();
    else if (event.key === "Enter" && !event.isComposing) {
      // What is listed may still be the matches of fewer letters than were typed.
      if (timer) search();
      await searching;
      choose(active);
    }
  });
}
