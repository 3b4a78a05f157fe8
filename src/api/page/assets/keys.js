// The keyboard. Each key does what a link or a button does, so it finds that and uses it.

import { byId } from "./dom.js";
import { VIEWS } from "./overview.js";

/** @param {string} selector @param {ParentNode} within */
function all(selector, within = document) {
  return /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
}

/** @param {HTMLElement[]} links @param {number} step @param {boolean} opens */
function move(links, step, opens) {
  const current = links.findIndex((link) =>
    opens ? link.ariaCurrent : link.closest("tr")?.contains(document.activeElement),
  );
  const next = links[current < 0 ? 0 : current + step];
  next?.focus();
  if (opens) next?.click();
}

/** @param {number} step */
function moveInList(step) {
  const [services, saves] = [all("#sidebar [data-item]"), all(".saves [data-item]")];
  if (services.length + saves.length > 0) move(services.length > 0 ? services : saves, step, true);
  else move(all("[data-item]"), step, false);
}

/** Presses a button of the service that is open or has the focus. @param {string} selector */
function press(selector) {
  const service = document.activeElement?.closest("[data-service]") ?? document.querySelector(".service");
  if (service) all(selector, service)[0]?.click();
}

export function showHelp() {
  /** @type {HTMLDialogElement} */ (byId("help")).showModal();
}

/** @type {Record<string, () => void>} */
const KEYS = {
  j: () => moveInList(1),
  k: () => moveInList(-1),
  "]": () => move(all("#service-tabs a"), 1, true),
  "[": () => move(all("#service-tabs a"), -1, true),
  "/": () => all("#filter, #log:not([hidden]) input")[0]?.focus(),
  f: () => byId("log-follow").click(),
  b: () => press("[data-command=rebuild]"),
  s: () => press("[data-command=restart]"),
  p: () => press("[data-command=pause], [data-command=resume]"),
  "?": showHelp,
  Escape: () => location.assign("#/"),
  ...Object.fromEntries(VIEWS.map(([path], index) => [index + 1, () => location.assign(`#/${path}`)])),
};

const SCROLLING = ["ArrowUp", "ArrowDown", "PageUp", "PageDown", "Home", "End"];

/** @param {KeyboardEvent} event */
export function onKey(event) {
  // AltGr, which some layouts need for brackets, arrives as Ctrl with Alt.
  if (event.metaKey || event.ctrlKey !== event.altKey || document.querySelector("dialog[open]")) return;
  const { key, target } = event;
  if (target instanceof HTMLInputElement) {
    if (key === "Escape" && target.value === "") target.blur();
    if (key !== "Enter") return;
    event.preventDefault();
    (target.id === "filter" ? all("[data-item]")[0] : byId("log-scroller"))?.focus();
  } else if (SCROLLING.includes(key)) {
    byId(byId("log").hidden ? "content" : "log-scroller").focus();
  } else if (Object.hasOwn(KEYS, key) && !(event.repeat && "bsp".includes(key))) {
    event.preventDefault();
    KEYS[key]?.();
  }
}
