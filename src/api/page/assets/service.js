// One service: its state, its problems and its tabs.

/** @import { ClusterEvent, Service } from "./types.js" */
import { box, element } from "./dom.js";
import {
  actions,
  age,
  counted,
  empty,
  links,
  mark,
  problemCard,
  serviceAddress,
  stepText,
  table,
} from "./parts.js";

/** The address and the title of each tab. @type {[string, string][]} */
const TABS = [
  ["logs", "Logs"],
  ["build", "Build output"],
  ["events", "Events"],
  ["saves", "Saves"],
  ["details", "Details"],
];

/** The tab that most likely says what is wrong. @param {Service} service */
export function firstTab({ build, kind }) {
  if (kind === "artifact" || build?.state === "failed") return "build";
  return kind === "project" ? "details" : "logs";
}

/** @param {Service} service @param {string} tab */
export function serviceHead(service, tab) {
  const { name, state, build, rollout, restarts, updatedAt, problems } = service;
  /** @param {string} label @param {...(Node | false)} value */
  const fact = (label, ...value) => box("span", box("span.faint", `${label} `), ...value);
  const drifted = service.drifted.map((text) => `${text}; Retry puts it back`);
  const notices = [...service.waits, ...drifted];
  if (notices.length === 0 && (state === "waiting" || state === "paused")) notices.push(service.summary);
  return element(
    "div.service",
    { "data-service": name },
    box("div.toolbar", box("h1", mark(state), name), actions(service)),
    box(
      "div.facts",
      build && fact("Build", stepText(build)),
      rollout && fact("Rollout", stepText(rollout)),
      updatedAt && fact("Age", age(updatedAt)),
      restarts > 0 && box("span.step.waiting", counted(restarts, "restart")),
      links(service),
    ),
    box(
      "div.problems",
      problems.length === 0 && state === "failed" && box("p.problem", service.summary),
      problems.map(problemCard),
      notices.map((text) => box("p.notice", text)),
    ),
    element(
      "nav.tabs",
      { id: "service-tabs" },
      TABS.map(([path, title]) =>
        element("a", { href: serviceAddress(name, path), "aria-current": path === tab && "page" }, title),
      ),
    ),
  );
}

/** @param {Service} service */
export function details({ pods, artifacts, urls, objects }) {
  const podRows = pods.map((pod) =>
    box(
      "tr",
      box("td.code", pod.name),
      box("td", box(pod.failing ? "span.step.failed" : "span", pod.status), pod.patched ? ", patched" : ""),
      box("td", pod.restarts),
      box("td", age(pod.createdAt)),
    ),
  );
  const imageRows = artifacts.map(({ name, image }) =>
    box("tr", box("td", name), box("td.code", image ?? "not built yet")),
  );
  const urlRows = urls.map(({ url, target }) => box("tr", box("td.code", url), box("td", target)));
  const objectRows = objects.map((object) => box("tr", box("td.code", object)));
  const tables = [
    pods.length > 0 && table(["Pod", "Status", "Restarts", "Age"], podRows),
    artifacts.length > 0 && table(["Artifact", "Image"], imageRows),
    urls.length > 0 && table(["Local URL", "Leads to"], urlRows),
    objects.length > 0 && table(["Object"], objectRows),
  ];
  return tables.some(Boolean) ? tables : [empty("It has no pods, images or objects.")];
}

/** @param {ClusterEvent[]} events */
export function eventsView(events) {
  if (events.length === 0) return [empty("The cluster has no events for it.")];
  const rows = events.map(({ time, type, reason, object, message, count }) =>
    box(
      "tr",
      box("td", age(time)),
      box("td", box(type === "Warning" ? "span.step.failed" : "span", reason)),
      box("td.code", object),
      box("td.text", message, count > 1 && box("span.faint", ` ×${count}`)),
    ),
  );
  return [table(["Age", "Reason", "Object", "Message"], rows)];
}
