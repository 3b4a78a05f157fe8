// Shows a log of any length with elements only for the lines in sight.
//
// Lines wrap, so the height of each is worked out from its length. Where that is off, as for wide
// characters, only the scroll bar is: the lines in sight are laid out by the browser.

/** @import { Line } from "./types.js" */
import { box, byId, element, update } from "./dom.js";
import { clock, counted, empty } from "./parts.js";

/** In pixels, as in page.css. */
const ROW = 20;
const MARGIN = 10 * ROW;
export const MOST_LINES = 200_000;
export const MOST_CHARACTERS = 32_000_000;
const LONGEST_SOURCE = 20;

export class LogView {
  #section = byId("log");
  #scroller = byId("log-scroller");
  #search = /** @type {HTMLInputElement} */ (byId("log-search"));
  /** @type {Line[]} */
  #lines = [];
  #characters = 0;
  /** The lines that match the search. @type {Line[]} */
  #shown = [];
  /** Where each shown line starts, and then where the last one ends. */
  #tops = [0];
  #columns = 80;
  #sourceWidth = 0;
  /** @type {RegExp | null} */
  #pattern = null;
  #follows = true;
  /** The last known scroll position, to tell the user's scrolling from this view's own. */
  #position = 0;
  #isDrawDue = false;
  #placeholder = "";

  constructor() {
    this.#scroller.addEventListener("scroll", () => this.#scrolled(), { passive: true });
    this.#search.addEventListener("input", () => {
      const text = this.#search.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
      this.#pattern = text === "" ? null : new RegExp(`(${text})`, "i");
      this.#layOut();
    });
    byId("log-follow").addEventListener("click", () => this.toggleFollow());
    new ResizeObserver(() => this.#layOut()).observe(this.#scroller);
  }

  get isOpen() {
    return !this.#section.hidden;
  }

  open() {
    this.#section.hidden = false;
    this.#lines = [];
    this.#characters = 0;
    this.#sourceWidth = 0;
    this.#follows = true;
    this.#placeholder = "";
    this.#layOut();
  }

  close() {
    this.open();
    this.#section.hidden = true;
  }

  /** What to say while there are no lines. @param {string} text */
  setPlaceholder(text) {
    this.#placeholder = text;
    this.#drawSoon();
  }

  toggleFollow() {
    this.#follows = !this.#follows;
    this.#drawSoon();
  }

  /** @param {Line[]} lines */
  append(lines) {
    const sourceWidth = this.#sourceWidth;
    for (const line of lines) {
      this.#count(line);
      this.#lines.push(line);
      this.#place(line);
    }
    if (this.#dropOldest() || sourceWidth !== this.#sourceWidth) this.#layOut();
    this.#drawSoon();
  }

  /** @param {Line[]} older */
  prepend(older) {
    for (const line of older) this.#count(line);
    this.#lines = older.concat(this.#lines);
    this.#dropOldest();
    this.#layOut();
  }

  /** @param {Line} line */
  #count(line) {
    this.#characters += line.text.length;
    this.#sourceWidth = Math.max(this.#sourceWidth, Math.min(line.source.length, LONGEST_SOURCE));
  }

  /** Drops a tenth more than it must, so that a flood seldom costs a new layout. */
  #dropOldest() {
    if (this.#lines.length <= MOST_LINES && this.#characters <= MOST_CHARACTERS) return false;
    let count = 0;
    while (this.#lines.length - count > 0.9 * MOST_LINES || this.#characters > 0.9 * MOST_CHARACTERS) {
      this.#characters -= this.#lines[count++]?.text.length ?? 0;
    }
    this.#lines = this.#lines.slice(count);
    return true;
  }

  /** @param {Line} line */
  #place(line) {
    if (this.#pattern && !this.#pattern.test(line.text) && !this.#pattern.test(line.source)) return;
    const rows = Math.max(1, Math.ceil(line.text.length / this.#columns));
    this.#tops.push(this.#top(this.#shown.length) + rows * ROW);
    this.#shown.push(line);
  }

  /** Places every line anew, and keeps the top line in sight where it is. */
  #layOut() {
    const first = this.#indexAt(this.#scroller.scrollTop);
    const cursor = this.#shown[first]?.cursor ?? 0;
    const into = this.#scroller.scrollTop - this.#top(first);
    this.#scroller.style.setProperty("--source", `${this.#sourceWidth}ch`);
    this.#columns = this.#measureColumns();
    this.#shown = [];
    this.#tops = [0];
    for (const line of this.#lines) this.#place(line);
    const index = firstWhere(this.#shown.length, (at) => (this.#shown[at]?.cursor ?? 0) >= cursor);
    this.#draw(this.#top(index) + into);
  }

  #measureColumns() {
    const sample = box("span", "0".repeat(10));
    const text = box("span.text", sample);
    const probe = box("div.line", box("span.clock", "00:00:00"), box("span.source"), text);
    byId("log-lines").append(probe);
    const columns = (10 * text.getBoundingClientRect().width) / sample.getBoundingClientRect().width;
    probe.remove();
    return Math.floor(columns) || 80;
  }

  #scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    if (Math.abs(scrollTop - this.#position) < 1) return;
    this.#follows = scrollHeight - clientHeight - scrollTop < (scrollTop > this.#position ? ROW : 1);
    this.#position = scrollTop;
    this.#drawSoon();
  }

  #drawSoon() {
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    requestAnimationFrame(() => {
      this.#isDrawDue = false;
      this.#draw();
    });
  }

  /** @param {number} [wanted] Where to scroll to, unless it follows. */
  #draw(wanted) {
    const scroller = this.#scroller;
    const [height, total] = [scroller.clientHeight, this.#top(this.#shown.length)];
    const top = this.#follows ? total - height : Math.min(wanted ?? scroller.scrollTop, total - height);
    const first = this.#indexAt(top - MARGIN);
    const inSight = this.#shown.slice(first, this.#indexAt(top + height + MARGIN) + 1);
    const nothing = this.#lines.length > 0 ? "No line matches." : this.#placeholder;
    byId("log-space").style.height = `${total}px`;
    byId("log-lines").style.top = `${this.#top(first)}px`;
    update(byId("log-lines"), inSight.length > 0 ? inSight.map((line) => this.#row(line)) : [empty(nothing)]);
    const lines = counted(this.#lines.length, "line");
    update(byId("log-count"), [
      this.#pattern ? `${this.#shown.length.toLocaleString("en")} of ${lines}` : lines,
    ]);
    byId("log-follow").ariaPressed = String(this.#follows);
    if (this.#follows) scroller.scrollTop = scroller.scrollHeight;
    else if (wanted !== undefined) scroller.scrollTop = wanted;
    this.#position = scroller.scrollTop;
  }

  /** @param {Line} line */
  #row({ cursor, time, source, text }) {
    const parts = this.#pattern ? text.split(this.#pattern) : [text];
    const colour = [...source].reduce((sum, letter) => sum + letter.charCodeAt(0), 0) % 5;
    return element(
      "div.line",
      { "data-key": String(cursor) },
      box("span.clock", clock(time)),
      element(`span.source.colour-${colour}`, { title: source }, source),
      box(
        "span.text",
        parts.map((part, index) => (index % 2 === 1 ? box("mark", part) : part)),
      ),
    );
  }

  /** @param {number} index */
  #top(index) {
    return this.#tops[index] ?? 0;
  }

  /** @param {number} position */
  #indexAt(position) {
    return firstWhere(this.#shown.length, (index) => this.#top(index + 1) > position);
  }
}

/** A binary search. @param {number} length @param {(index: number) => boolean} holds */
function firstWhere(length, holds) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
