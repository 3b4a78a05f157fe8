// Requests to `dev`, each with the run's token.

/** `dev` answered with an error. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// Unlike a cookie, local storage is not shared with the other ports of this host.
const TOKEN = "token";

/** Moves the token, or a ticket that is good for it, out of the address bar. */
export async function signIn() {
  const given = new URLSearchParams(location.hash.slice(1));
  const [token, ticket] = [given.get("token"), given.get("ticket")];
  if (token === null && ticket === null) return;
  history.replaceState(null, "", `#${given.get("at") ?? "/"}`);
  if (token !== null) localStorage.setItem(TOKEN, token);
  if (ticket === null) return;
  const answer = await fetch("ticket", { method: "POST", body: ticket });
  if (answer.ok) localStorage.setItem(TOKEN, await answer.text());
}

/** @param {string} path @param {RequestInit} options */
async function request(path, options) {
  const token = encodeURIComponent(localStorage.getItem(TOKEN) ?? "");
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const answer = await fetch(`v1/${path}`, { ...options, headers });
  if (answer.ok) return answer;
  const problem = await answer.json().catch(() => null);
  throw new Refusal(answer.status, problem?.message ?? answer.statusText);
}

/** @param {string} path @param {AbortSignal} signal */
export async function get(path, signal) {
  return (await request(path, { signal })).json();
}

/** Yields the JSON value on each line of a stream. @param {string} path @param {AbortSignal} signal */
export async function* follow(path, signal) {
  const { body } = await request(path, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader?.read(); part && !part.done; part = await reader?.read()) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) yield JSON.parse(line);
  }
}

/** @param {string} command @param {string[]} services None stands for all. */
export async function send(command, services) {
  await request("command", { method: "POST", body: JSON.stringify({ command, services }) });
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Refusal ? error.message : "devloop does not answer";
}
