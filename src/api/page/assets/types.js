// What `dev` answers, as src/report/view writes it. Only the type checker reads this file.

/** @typedef {"failed" | "working" | "waiting" | "paused" | "ready"} State */
/** @typedef {{state: State, detail: string, since: string | null}} Step */
/** @typedef {{task: string | null, message: string, place: string | null, notes: string[], hint: string | null}} Problem */
/** @typedef {{name: string, ready: boolean, status: string, restarts: number, failing: boolean, patched: boolean, createdAt: string | null}} Pod */

/**
 * @typedef {object} Service
 * @property {string} name
 * @property {"workload" | "artifact" | "release" | "project"} kind
 * @property {State} state
 * @property {string} summary
 * @property {boolean} paused
 * @property {boolean} canRestart
 * @property {{name: string, image: string | null}[]} artifacts
 * @property {Step | null} build
 * @property {Step | null} rollout
 * @property {Pod[]} pods
 * @property {number} restarts
 * @property {{url: string, target: string}[]} urls
 * @property {string | null} updatedAt
 * @property {Problem[]} problems
 * @property {string[]} waits
 * @property {string[]} drifted
 * @property {string[]} objects
 */

/**
 * @typedef {object} Overview
 * @property {{context: string, namespace: string, project: string}[]} targets
 * @property {State} state
 * @property {Service[]} services
 */

/** @typedef {{task: string, type: string, offset: number, seconds: number, state: "running" | "succeeded" | "failed" | "cancelled"}} SaveStep */
/** @typedef {{object: string, outcome: string, diff: string | null}} Change */

/**
 * @typedef {object} Save
 * @property {number} id
 * @property {string} time
 * @property {"start" | "files" | "request"} cause
 * @property {string[]} files
 * @property {State} state
 * @property {number} seconds
 * @property {string[]} services
 * @property {SaveStep[]} steps
 * @property {Change[]} changes
 */

/** @typedef {{cursor: number, time: string, kind: string, service: string, source: string, text: string}} Line */
/** @typedef {{lines: Line[], next: number, skipped: boolean}} LogPage */
/** @typedef {{time: string | null, type: string, reason: string, object: string, message: string, count: number}} ClusterEvent */
/** @typedef {{object: string, deleted: boolean, reason: string | null}} Removal */

export {};
