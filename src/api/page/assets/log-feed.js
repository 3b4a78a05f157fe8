// Fills the log view: the newest lines first, then both what follows and what came before.

/** @import { Line, LogPage } from "./types.js" */
/** @import { LogView } from "./log-view.js" */
import { follow, get, messageOf } from "./api.js";
import { MOST_CHARACTERS, MOST_LINES } from "./log-view.js";

export class LogFeed {
  #view;
  #query = "";
  /** The cursor of the last line, once the first page is there. @type {number | null} */
  #next = null;
  /** The cursor of the first line, while older ones are still to be read. @type {number | null} */
  #oldest = null;
  #requests = new AbortController();

  /** @param {LogView} view */
  constructor(view) {
    this.#view = view;
  }

  /** @param {string | null} query Which lines to show. Null closes the view. */
  show(query) {
    if (query === (this.#view.isOpen ? this.#query : null)) return;
    this.pause();
    this.#next = null;
    if (query === null) return this.#view.close();
    this.#query = query;
    this.#view.open();
    this.resume();
  }

  pause() {
    this.#requests.abort();
  }

  /** Goes on from the last line. */
  async resume() {
    this.pause();
    if (!this.#view.isOpen) return;
    this.#requests = new AbortController();
    const { signal } = this.#requests;
    try {
      if (this.#next === null) await this.#readNewest(signal);
      await Promise.all([this.#follow(signal), this.#readOlder(signal)]);
    } catch (error) {
      if (!signal.aborted) this.#view.setPlaceholder(messageOf(error));
    }
  }

  /** Names a container by its service, or within one service by its pod's suffix. @param {Line[]} lines */
  #named(lines) {
    for (const line of lines.filter(({ kind }) => kind === "container")) {
      line.source = this.#query === "" ? line.service : line.source.replace(/^[^/]*-/, "");
    }
    return lines;
  }

  /** @param {AbortSignal} signal */
  async #readNewest(signal) {
    /** @type {LogPage} */
    const page = await get(`logs?${this.#query}&last=true&limit=1000`, signal);
    signal.throwIfAborted();
    this.#next = page.next;
    this.#oldest = page.lines[0]?.cursor ?? null;
    this.#view.setPlaceholder("Nothing has been printed yet.");
    this.#view.append(this.#named(page.lines));
  }

  /** @param {AbortSignal} signal */
  async #follow(signal) {
    for await (const page of follow(`logs?${this.#query}&follow=true&after=${this.#next}`, signal)) {
      signal.throwIfAborted();
      const [first] = page.lines;
      if (page.skipped && first) {
        const text = "Lines are missing here: they came faster than they could be read.";
        this.#view.append([{ ...first, cursor: first.cursor - 0.5, source: "devloop", text }]);
      }
      this.#next = page.next;
      this.#view.append(this.#named(page.lines));
    }
  }

  /** @param {AbortSignal} signal */
  async #readOlder(signal) {
    /** @type {Line[][]} */
    const pages = [];
    let [before, count, characters] = [this.#oldest, 0, 0];
    while (before !== null && count < MOST_LINES && characters < MOST_CHARACTERS) {
      /** @type {LogPage} */
      const { lines } = await get(`logs?${this.#query}&before=${before}&limit=5000`, signal);
      pages.unshift(this.#named(lines));
      before = lines[0]?.cursor ?? null;
      count += lines.length;
      for (const line of lines) characters += line.text.length;
    }
    signal.throwIfAborted();
    this.#oldest = null;
    if (count > 0) this.#view.prepend(pages.flat());
  }
}
