// Follows the status of `dev`, and shows the view that the address names.

/** @import { ClusterEvent, Overview, Removal, Save, Service } from "./types.js" */
import { follow, messageOf, Refusal, send, signIn } from "./api.js";
import { byId, element, update } from "./dom.js";
import { exitView } from "./exit.js";
import { onKey, showHelp } from "./keys.js";
import { LogFeed } from "./log-feed.js";
import { LogView } from "./log-view.js";
import { header, overviewView, sidebar } from "./overview.js";
import { empty, serviceAddress, updateAges } from "./parts.js";
import { Resource } from "./resource.js";
import { savesView } from "./saves.js";
import { details, eventsView, firstTab, serviceHead } from "./service.js";

/** @type {Overview | undefined} */
let overview;
let filter = "";
let isRenderDue = false;
let connection = new AbortController();
const logs = new LogFeed(new LogView());
/** @type {Resource<Save[]>} */
const saves = new Resource(250, renderSoon);
// These two cost requests to the cluster.
/** @type {Resource<ClusterEvent[]>} */
const events = new Resource(2000, renderSoon);
/** @type {Resource<Removal[]>} */
const removals = new Resource(5000, renderSoon);

/** The parts of an address such as `#/service/web/logs`. */
function route() {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return [];
  }
}

function renderSoon() {
  if (isRenderDue) return;
  isRenderDue = true;
  requestAnimationFrame(() => {
    isRenderDue = false;
    render();
  });
}

function render() {
  if (!overview) return;
  const { services, targets } = overview;
  const [view = "", name = "", chosenTab = "", saveId = ""] = route();
  const service = view === "service" ? services.find((it) => it.name === name) : undefined;
  const tab = service ? chosenTab || firstTab(service) : "";
  // The tab must not change under the reader when the service's state does.
  if (tab !== chosenTab && service) history.replaceState(null, "", serviceAddress(name, tab));
  load(view, tab, `services=${encodeURIComponent(name)}`);

  const focused = document.activeElement;
  const content = service ? serviceView(service, tab, saveId) : projectView(services, view, name);
  update(byId("header"), header(overview, view));
  update(byId("sidebar"), service ? sidebar(services, name, tab) : []);
  update(byId("content"), [element("div", { "data-key": `${view}/${service?.name}/${tab}` }, content)]);
  // A row that has moved has lost the focus.
  if (focused instanceof HTMLElement && focused !== document.activeElement)
    focused.focus({ preventScroll: true });
  const failing = services.filter(({ state }) => state === "failed").length;
  document.title = `${failing > 0 ? `(${failing} failed) ` : ""}${targets[0]?.project ?? ""} · devloop`;
}

/** Asks for what the view needs, and for nothing else. @param {string} view @param {string} tab @param {string} only */
function load(view, tab, only) {
  const kind = { logs: "container", build: "build" }[tab];
  const allLogs = view === "logs" ? "" : null;
  const allSaves = { "": "saves?limit=1", saves: "saves" }[view] ?? null;
  logs.show(kind ? `${only}&kind=${kind}` : allLogs);
  saves.want(tab === "saves" ? `saves?${only}` : allSaves);
  events.want(tab === "events" ? `events?${only}` : null);
  removals.want(view === "exit" ? "exit" : null);
}

/** @param {Service[]} services @param {string} view @param {string} name */
function projectView(services, view, name) {
  if (view === "logs") return [];
  if (view === "saves") return saves.show((all) => savesView(all, name, "#/saves"));
  if (view === "exit") return removals.show(exitView);
  if (view === "service") return [empty(`There is no service called ${name}.`)];
  return overviewView(services, saves.value?.[0], filter);
}

/** @param {Service} service @param {string} tab @param {string} saveId */
function serviceView(service, tab, saveId) {
  const head = serviceHead(service, tab);
  if (tab === "events") return [head, ...events.show(eventsView)];
  if (tab === "details") return [head, ...details(service)];
  if (tab !== "saves") return [head];
  return [head, ...saves.show((all) => savesView(all, saveId, serviceAddress(service.name, tab)))];
}

/** A hidden tab holds no connection: it would cost `dev` work, and browsers allow only six. */
async function connect() {
  connection.abort();
  logs.pause();
  if (document.hidden) return;
  connection = new AbortController();
  const { signal } = connection;
  let problem = "dev has stopped. This is the last that it showed.";
  try {
    logs.resume();
    for await (const status of follow("status?follow=true", signal)) {
      overview = status;
      showConnection("");
      for (const resource of [saves, events, removals]) resource.refresh();
      renderSoon();
    }
  } catch (error) {
    if (error instanceof Refusal)
      problem = "Open the address that devloop dev printed. Each run has a new one.";
  }
  if (!signal.aborted) showConnection(problem);
}

/** @param {string} problem */
function showConnection(problem) {
  byId("connection").hidden = problem === "";
  update(byId("connection"), [problem]);
}

/** @param {HTMLElement} button */
async function runCommand({ dataset, ariaLabel, textContent }) {
  const { command = "", for: service } = dataset;
  if (command === "stop" && !confirm("Stop dev, and delete what is listed here?")) return;
  const text = await send(command, service === undefined ? [] : [service]).then(
    () => `Sent: ${ariaLabel ?? textContent}`,
    messageOf,
  );
  byId("message").replaceChildren(element("span", {}, text));
}

async function start() {
  await signIn().catch(() => {});
  await connect();
}

document.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  if (button?.dataset.command) runCommand(button);
  if (button?.hasAttribute("data-help")) showHelp();
});
document.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || target.id !== "filter") return;
  filter = target.value;
  render();
});
document.addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", connect);
addEventListener("hashchange", () =>
  /^#(token|ticket)=/.test(location.hash) ? location.reload() : render(),
);
setInterval(() => document.hidden || updateAges(), 1000);
// An event need not change the status.
setInterval(() => document.hidden || events.refresh(), 5000);
start();
