// The token that lets the page retune the job. It lasts as long as the tab.

import { byId } from "./dom.js";
import { change } from "./state.js";

const KEY = "tidemine token";

export const token = () => sessionStorage.getItem(KEY);
export const forgetToken = () => sessionStorage.removeItem(KEY);

function keep(given) {
  if (!given) return;
  // A header cannot hold other characters, and the job refuses a token that has lost some.
  sessionStorage.setItem(KEY, given.trim().replace(/[^!-~]/g, "?"));
  change({ floor: null }); // This also takes it out of the address bar.
}

export function acceptTokens() {
  const form = byId("token").form;
  const fromLink = () => keep(new URLSearchParams(location.hash.slice(1)).get("token"));
  fromLink();
  addEventListener("hashchange", fromLink);
  byId("unlock").addEventListener("click", () => {
    form.reset();
    byId("token-dialog").showModal();
  });
  form.addEventListener("submit", ({ submitter }) => submitter.value && keep(byId("token").value));
}
