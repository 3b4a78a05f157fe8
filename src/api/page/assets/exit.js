// What the cleanup will delete, and what it will leave.

/** @import { Removal } from "./types.js" */
import { box } from "./dom.js";
import { commandButton, counted, table } from "./parts.js";

/** @param {Removal[]} removals */
export function exitView(removals) {
  const deleted = removals.filter((removal) => removal.deleted);
  const kept = removals.filter((removal) => !removal.deleted);
  const keptRows = kept.map(({ object, reason }) =>
    box("tr", box("td.code", object), box("td.text", reason)),
  );
  const deletedRows = deleted.map(({ object }) => box("tr", box("td.code", object)));
  const count = deleted.length > 0 ? counted(deleted.length, "object") : "Nothing";
  return [
    box("div.toolbar", box("h1", `${count} will be deleted on exit`), commandButton("Stop dev", "stop")),
    kept.length > 0 && table(["Kept", "Because"], keptRows),
    deleted.length > 0 && table(["To be deleted"], deletedRows),
  ];
}
