// For each save: where the time went, and what changed in the cluster.

/** @import { Change, Save, SaveStep } from "./types.js" */
import { box, element } from "./dom.js";
import { age, clock, counted, duration, empty, mark } from "./parts.js";

/** @param {Save} save */
function title({ cause, files }) {
  if (cause === "start") return "First deploy";
  const [first] = files;
  if (first === undefined) return "On request";
  return files.length === 1 ? first : `${first} and ${files.length - 1} more`;
}

/** @param {Save} save */
function outcome({ state, seconds, steps }) {
  if (state === "ready" && steps.some((step) => step.state === "cancelled")) return "overtaken";
  if (state === "ready") return `live in ${duration(seconds)}`;
  if (state === "failed") return `failed after ${duration(seconds)}`;
  return state === "working" ? "in progress" : state;
}

/** @param {Save} save */
function length({ seconds, steps }) {
  return Math.max(seconds, 0.001, ...steps.map((step) => step.offset + step.seconds));
}

/** @param {SaveStep} step @param {number} total */
function bar({ task, type, state, offset, seconds }, total) {
  const style = `left: min(${(100 * offset) / total}%, 100% - 3px); width: ${(100 * seconds) / total}%`;
  return element(`span.bar.${state}`, { style, "data-type": type, title: `${task}: ${duration(seconds)}` });
}

/** Answers "is my edit live?" on the overview. @param {Save} save */
export function lastSave(save) {
  const total = length(save);
  return element(
    "a.card.last-save",
    { href: `#/saves/${save.id}` },
    mark(save.state),
    box("strong", title(save)),
    box(`span.outcome.${save.state}`, outcome(save)),
    box(
      "span.track",
      save.steps.map((step) => bar(step, total)),
    ),
    box("span.faint", age(save.time), " ago"),
  );
}

/** @param {Save[]} saves Newest first. @param {string} chosen @param {string} base The address of this view. */
export function savesView(saves, chosen, base) {
  const current = chosen === "" ? saves[0] : saves.find(({ id }) => String(id) === chosen);
  if (saves.length === 0) return [empty("No save yet.")];
  const list = saves.map((save) =>
    element(
      "a",
      {
        href: `${base}/${save.id}`,
        "data-key": String(save.id),
        "data-item": true,
        "aria-current": save === current && "page",
      },
      mark(save.state),
      box("span", box("span.file", title(save)), box("span.faint", `${clock(save.time)} · ${outcome(save)}`)),
    ),
  );
  const body = current ? saveView(current) : [empty("This save is no longer kept.")];
  return [box("div.saves", element("nav", { "aria-label": "Saves" }, list), box("article", body))];
}

/** @param {Save} save */
function saveView(save) {
  const total = length(save);
  const steps = save.steps.map((step) =>
    box(
      "div.span",
      element("span", { title: step.task }, step.type === "rollout" && "roll out ", step.task),
      box("span.track", bar(step, total)),
      box(`span.took.${step.state}`, step.state === "succeeded" ? duration(step.seconds) : step.state),
    ),
  );
  return [
    box("div.toolbar", box("h1", title(save)), box(`span.outcome.${save.state}`, outcome(save))),
    box("p.faint", save.files.length > 1 && save.files.join(", ")),
    box("h2", "Where the time went"),
    steps.length > 0 ? box("div.card.timeline", steps) : empty("No work has started."),
    box("h2", `${counted(save.changes.length, "change")} in the cluster`),
    ...save.changes.map(changeView),
  ];
}

/** @param {Change} change */
function changeView({ object, outcome, diff }) {
  const lines = (diff ?? "").split("\n").filter((line) => line !== "");
  return box(
    "div.card.change",
    box("div.title", box("code", object), box("span.faint", outcome)),
    lines.length > 0 &&
      box(
        "pre.diff",
        lines.map((line) => box(DIFF_LINES[line.charAt(0)] ?? "div", line)),
      ),
  );
}

/** @type {Record<string, string>} */
const DIFF_LINES = { "+": "div.added", "-": "div.removed", "@": "div.faint" };
