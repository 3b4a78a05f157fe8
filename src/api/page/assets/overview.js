// The header, the list of services, and the table of all of them.

/** @import { Overview, Save, Service } from "./types.js" */
import { box, element } from "./dom.js";
import {
  actions,
  age,
  commandButton,
  empty,
  links,
  mark,
  ordered,
  STATES,
  serviceAddress,
  stepText,
  table,
} from "./parts.js";
import { lastSave } from "./saves.js";

/** The address and the title of each view. @type {[string, string][]} */
export const VIEWS = [
  ["", "Services"],
  ["logs", "Logs"],
  ["saves", "Saves"],
  ["exit", "On exit"],
];

/** @param {Overview} overview @param {string} view */
export function header({ targets, services }, view) {
  const current = view === "service" ? "" : view;
  const places = targets.map(({ context, namespace }) => `${context} / ${namespace}`).join(", ");
  const isPaused = services.length > 0 && services.every((service) => service.paused);
  return [
    box(
      "div.project",
      element("img", { src: "icon.svg", alt: "" }),
      box("strong", targets[0]?.project ?? "devloop"),
      box("span.faint", places),
    ),
    box(
      "nav.tabs",
      VIEWS.map(([path, title]) =>
        element("a", { href: `#/${path}`, "aria-current": path === current && "page" }, title),
      ),
    ),
    box(
      "span.actions",
      commandButton("Retry", "go"),
      commandButton("Rebuild all", "rebuild"),
      isPaused ? commandButton("Resume all", "resume") : commandButton("Pause all", "pause"),
      element("button", { type: "button", "data-help": true, "aria-label": "Keys" }, "?"),
    ),
  ];
}

/** @param {Service[]} services @param {string} current @param {string} tab */
export function sidebar(services, current, tab) {
  return ordered(services).map(({ name, state }) =>
    element(
      "a",
      {
        href: serviceAddress(name, tab),
        "data-key": name,
        "data-item": true,
        "aria-current": name === current && "page",
      },
      mark(state),
      box("span", name),
    ),
  );
}

/** @param {Service[]} services @param {Save | undefined} save @param {string} filter */
export function overviewView(services, save, filter) {
  const matching = ordered(services).filter(({ name }) => name.toLowerCase().includes(filter.toLowerCase()));
  // The row of the config and the remaining objects counts only if it needs attention.
  const counted = services.filter(({ kind, state }) => kind !== "project" || state !== "ready");
  const counts = STATES.map((state) => {
    const count = counted.filter((service) => service.state === state).length;
    return count > 0 && box("span.count", mark(state), `${count} ${state}`);
  });
  const search = element("input", {
    id: "filter",
    type: "search",
    value: filter,
    placeholder: "Filter  /",
    "aria-label": "Filter the services",
  });
  const headings = ["Service", "Build", "Rollout", "Restarts", "Age", "URL", ""];
  return [
    box("div", save && lastSave(save)),
    box("div.toolbar", box("div.counts", counts), search),
    matching.length > 0
      ? box("div.services", table(headings, matching.flatMap(rows)))
      : empty(filter ? "No service has such a name." : "No services yet."),
  ];
}

/** A row, and under it the reason if the service is not simply running. @param {Service} service */
function rows(service) {
  const { name, state, summary, restarts } = service;
  const hasReason =
    summary !== "" &&
    (state === "failed" || state === "waiting" || state === "paused" || service.drifted.length > 0);
  const row = element(
    `tr.${state}${hasReason ? ".explained" : ""}`,
    { "data-key": `row ${name}`, "data-service": name },
    box(
      "td.name",
      element("a", { href: serviceAddress(name), "data-item": true }, mark(state), box("span", name)),
    ),
    box("td", stepText(service.build)),
    box("td", stepText(service.rollout)),
    box(restarts > 0 ? "td.restarts.some" : "td.restarts", service.pods.length > 0 && restarts),
    box("td.age", age(service.updatedAt)),
    box("td.urls", links(service)),
    box("td", actions(service)),
  );
  if (!hasReason) return [row];
  return [
    row,
    element(`tr.reason.${state}`, { "data-key": `reason ${name}` }, element("td", { colspan: "7" }, summary)),
  ];
}
