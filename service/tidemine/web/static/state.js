// What the user has chosen. The segment and the itemset are kept in the address, so it can be shared.

import { address } from "./api.js";
import { keyOf } from "./names.js";

const query = new URLSearchParams(location.search);
const listeners = [];

export const state = {
  /** The last answer of /status. */
  job: null,
  segment: query.get("segment"),
  /** The itemset that was picked. While there is none, the page follows `leader`. */
  picked: query.has("item") ? query.getAll("item") : null,
  leader: null,
  /** Null until it is edited: till then it holds the itemset on show. */
  cart: null,
  /** A support below which the page hides patterns, without changing the job. */
  floor: null,
};

export const subject = () => state.picked ?? state.leader;
export const isSubject = (items) => subject() !== null && keyOf(items) === keyOf(subject());
export const onChange = (listener) => listeners.push(listener);

export function change(changes = {}) {
  Object.assign(state, changes);
  history.replaceState(
    null,
    "",
    address(location.pathname, { segment: state.segment, item: state.picked }),
  );
  listeners.forEach((listener) => listener(changes));
}

export const pick = (items) => change({ picked: items });
