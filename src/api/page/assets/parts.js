// The pieces that several views show.

/** @import { Problem, Service, State, Step } from "./types.js" */
import { box, element } from "./dom.js";

/** Most urgent first. @type {State[]} */
export const STATES = ["failed", "working", "waiting", "paused", "ready"];

/** Failing services first. The others keep their declared order, so a build does not move a row. @param {Service[]} services */
export function ordered(services) {
  return services.toSorted((a, b) => Number(b.state === "failed") - Number(a.state === "failed"));
}

/** Each state has a shape as well as a colour. @param {State} state */
export function mark(state) {
  return element(`span.mark.${state}`, { role: "img", "aria-label": state, title: state });
}

/** @param {string} name */
export function serviceAddress(name, tab = "") {
  return `#/service/${encodeURIComponent(name)}${tab && `/${tab}`}`;
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

/** @param {string} time */
export function clock(time) {
  return new Date(time).toTimeString().slice(0, 8);
}

/** @param {string} time */
function since(time) {
  const seconds = Math.max(0, Math.floor((Date.now() - Date.parse(time)) / 1000));
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  return seconds < 86400 ? `${Math.floor(seconds / 3600)}h` : `${Math.floor(seconds / 86400)}d`;
}

/** The time since, which `updateAges` keeps current. @param {string | null} time */
export function age(time) {
  return time !== null && element("time", { datetime: time, title: clock(time) }, since(time));
}

export function updateAges() {
  for (const time of document.querySelectorAll("time")) {
    const text = since(time.dateTime);
    if (time.textContent !== text) time.textContent = text;
  }
}

/** @param {Step | null} step */
export function stepText(step) {
  if (!step) return box("span.faint", "–");
  const elapsed = step.state === "working" && box("span.faint", " ", age(step.since));
  return element(`span.step.${step.state}`, { title: step.detail }, step.detail, elapsed);
}

/** @param {Service} service */
export function links(service) {
  const web = service.urls.filter(({ url }) => /^https?:\/\//.test(url));
  return web.map(({ url, target }) =>
    element(
      "a.url",
      { href: url, title: target, target: "_blank", rel: "noreferrer" },
      url.replace("http://", ""),
    ),
  );
}

/** @param {string} label @param {string} command @param {string | false} service False stands for all. */
export function commandButton(label, command, service = false) {
  const name = service !== false && `${label} ${service}`;
  return element(
    "button",
    { type: "button", "data-command": command, "data-for": service, "aria-label": name },
    label,
  );
}

/** @param {Service} service */
export function actions({ name, artifacts, canRestart, paused }) {
  return box(
    "span.actions",
    artifacts.length > 0 && commandButton("Rebuild", "rebuild", name),
    canRestart && commandButton("Restart", "restart", name),
    paused ? commandButton("Resume", "resume", name) : commandButton("Pause", "pause", name),
  );
}

/** @param {Problem} problem */
export function problemCard({ task, place, message, notes, hint }) {
  return box(
    "div.problem",
    box("div.title", box("strong", task), place && box("code", place)),
    box("pre", message),
    notes.length > 0 && box("pre.faint", notes.join("\n")),
    hint && box("p", box("span.faint", "Hint: "), hint),
  );
}

/** @param {string[]} headings @param {Node[]} rows */
export function table(headings, rows) {
  const head = box("thead", box("tr", ...headings.map((text) => box("th", text))));
  return box("div.card", box("table", head, box("tbody", rows)));
}

/** @param {string} text */
export function empty(text) {
  return box("p.empty", text);
}
