// The segment picker, and links to the replicas that hold the other segments.

import { address, call } from "./api.js";
import { byId, html, reconcile } from "./dom.js";
import { spelled } from "./names.js";
import { searchBox } from "./search.js";
import { change, state } from "./state.js";

const input = byId("segment-search");

async function segments(parameters) {
  const answer = await call(address("segments", parameters));
  reconcile(
    byId("replicas"),
    answer.other_replicas.filter((url) => /^https?:\/\//.test(url)),
    {
      key: (url) => url,
      create: (url) => html("a", { href: url }, `Replica ${url.replace(/^.*?\/\//, "")}`),
    },
  );
  return answer;
}

async function find(text) {
  const answer = await segments({ q: text || null, limit: 10 });
  const matches = answer.segments.map(({ segment, size }) => ({ name: segment, count: size }));
  // This replica cannot list the others' segments, but it knows who has one of a given name.
  if (text && answer.other_replicas.length && !matches.some(({ name }) => name === text)) {
    matches.push({ name: text, count: null });
  }
  return { matches, total: answer.total };
}

searchBox(input, find, (segment) => change({ segment, leader: null }));

/** A job with segments starts on its largest. */
export async function settleSegment() {
  const hasSegments = Boolean(state.job.settings.segment_field);
  if (!hasSegments) state.segment = null;
  else if (state.segment === null) {
    const [largest] = (await segments({ limit: 1 })).segments;
    state.segment ??= largest?.segment ?? null;
  }
  byId("segments").hidden = !hasSegments;
  input.placeholder = state.segment === null ? "None yet" : spelled(state.segment);
  return !hasSegments || state.segment !== null;
}
