// An answer of `dev` that is asked for again when the status changes.

import { get, messageOf } from "./api.js";
import { empty } from "./parts.js";

/** @template T */
export class Resource {
  /** @type {T | undefined} */
  value;
  #error = "";
  /** @type {string | null} */
  #path = null;
  #isStale = false;
  #isBusy = false;
  #request = new AbortController();
  #interval;
  #changed;

  /** @param {number} interval The least milliseconds between requests. @param {() => void} changed */
  constructor(interval, changed) {
    this.#interval = interval;
    this.#changed = changed;
  }

  /** @param {string | null} path Null while no view needs it. */
  want(path) {
    if (path === this.#path) return;
    this.#request.abort();
    this.#request = new AbortController();
    this.#path = path;
    this.#isBusy = false;
    this.#error = "";
    this.value = undefined;
    this.refresh();
  }

  async refresh() {
    this.#isStale = true;
    if (this.#isBusy || this.#path === null) return;
    const { signal } = this.#request;
    this.#isBusy = true;
    while (this.#isStale) {
      this.#isStale = false;
      const answer = await get(this.#path, signal).then(
        (value) => ({ value, error: "" }),
        (error) => ({ value: undefined, error: messageOf(error) }),
      );
      if (signal.aborted) return;
      this.value = answer.value;
      this.#error = answer.error;
      this.#changed();
      await new Promise((resolve) => setTimeout(resolve, this.#interval));
      if (signal.aborted) return;
    }
    this.#isBusy = false;
  }

  /** @template R @param {(value: T) => R[]} view */
  show(view) {
    return this.value === undefined ? [empty(this.#error || "Loading…")] : view(this.value);
  }
}
