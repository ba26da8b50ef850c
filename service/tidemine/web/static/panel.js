// A card of the page. It asks the job one question, and shows the answer or why there is none.

import { ELSEWHERE, TURNED_OFF, address, call } from "./api.js";
import { byId, say, write } from "./dom.js";
import { isInUse } from "./holding.js";
import { keepOneTabStop } from "./keys.js";
import { state } from "./state.js";

/**
 * A subclass has `question()`, which gives {route, ...parameters}, or {off} or {empty} with a
 * sentence; and `show(answer)`, which draws it and gives {about, empty}.
 */
export class Panel {
  answer = null;
  error = null;
  #asked = null;
  #version = null;
  #turn = 0;

  constructor(id) {
    this.node = byId(id);
    this.body = this.node.querySelector(".body");
    new ResizeObserver(() => this.#draw()).observe(this.body);
  }

  /** A new question is asked at once. A new `version` of the job waits while the card is in use. */
  async update(version) {
    const { route, off, empty, ...parameters } = this.question();
    if (!route) return this.#clear({ off, empty });
    const url = address(route, { segment: state.segment, ...parameters });
    const isStale = version !== undefined && version !== this.#version;
    const isHeld = isStale && url === this.#asked && this.answer !== null && isInUse(this.node);
    if (isStale || url !== this.#asked) this.node.classList.toggle("held", isHeld);
    if (url === this.#asked && (isHeld || !isStale)) return this.#draw();
    this.#asked = url;
    const turn = ++this.#turn;
    const { answer, error } = await this.ask(url).then(
      (answer) => ({ answer }),
      (error) => ({ error }),
    );
    if (turn !== this.#turn) return;
    if (error) return this.#fail(error);
    [this.answer, this.error, this.#version] = [answer, null, version ?? this.#version];
    this.#draw();
  }

  ask(url) {
    return call(url);
  }

  #fail(error) {
    const text = error.status === ELSEWHERE ? "Not on this replica." : error.message;
    const asked = this.#asked;
    this.#clear(error.status === TURNED_OFF ? { off: text } : { empty: text });
    // The same question is tried again at the next poll, and not at every click.
    [this.error, this.#asked] = [error, asked];
  }

  #clear(words) {
    [this.answer, this.error, this.#asked, this.#version] = [null, null, null, null];
    this.#turn++;
    this.node.classList.remove("held");
    this.#describe(words);
  }

  #draw() {
    if (this.answer === null) return;
    const words = this.show(this.answer);
    if (this.answer.window.size === 0) words.empty = "The window is empty.";
    this.#describe(words);
    keepOneTabStop(this.node);
  }

  /** What is `off` stays so until the job's settings change, and gives up its room. */
  #describe({ about = "", empty = "", off = "" }) {
    const caption = this.node.querySelector(".about");
    write(caption, about);
    caption.title = about;
    say(this.node.querySelector(".empty"), off || empty);
    this.node.classList.toggle("off", Boolean(off));
  }
}
