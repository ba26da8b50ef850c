// The strip at the top: the window, throughput and lag; and what to know before trusting a count.

import { byId, say, set, write } from "./dom.js";
import { counted, duration, period, short, whole } from "./format.js";

const SAMPLES = 60;
const OLD_SECONDS = 10;
const recent = { throughput: [], lag: [] };

function fill(id, figure, remark) {
  write(byId(id).querySelector("b"), figure);
  write(byId(id).querySelector("small"), remark);
  byId(id).title = remark;
}

function spark(id, value) {
  const values = (recent[id] = [...recent[id], value].slice(-SAMPLES));
  const highest = Math.max(...values) * 1.2 || 1;
  const points = values.map(
    (each, at) => `${(60 * at) / (values.length - 1 || 1)} ${20 - (20 * each) / highest}`,
  );
  set(byId(id).querySelector("path"), { d: `M${points.join("L")}` });
}

export function showPace({
  events,
  events_per_second,
  lag,
  lag_seconds,
  flush_seconds,
  commit_age_seconds: age,
}) {
  fill(
    "throughput",
    `${short(events_per_second)} events/s`,
    `${short(events)} in all, ${duration(flush_seconds)} a flush`,
  );
  // Lag is measured at a commit, so an old commit says that the figure is old too.
  const asOf = age > OLD_SECONDS ? `, as of ${duration(Math.round(age))} ago` : "";
  fill("lag", lag ? duration(lag_seconds) : "none", `${counted(lag, "record")} waiting${asOf}`);
  spark("throughput", events_per_second);
  spark("lag", lag);
}

/** `head` is what any answer about patterns starts with, or null if there is none. */
export function showWindow(head) {
  say(byId("caveat"), head ? caveats(head).join(" ") : "");
  if (!head) return fill("window", "–", "");
  const { size, start, end } = head.window;
  const [transactions, flush] = [counted(size, "transaction"), `flush ${whole(head.flush)}`];
  if (start && end)
    fill("window", period(Date.parse(start), Date.parse(end)), `${transactions}, ${flush}`);
  else fill("window", transactions, flush);
}

function caveats({ limited, approximate, min_count }) {
  return [
    limited &&
      `Limited: there were more patterns than --max-itemsets or --max-rules allows, so a threshold was raised. Itemsets are complete from a count of ${whole(min_count)}.`,
    approximate &&
      "Approximate: with --relaxation, counts of itemsets that are not maximal may be estimates. Lists mark those with ≈.",
  ].filter(Boolean);
}
