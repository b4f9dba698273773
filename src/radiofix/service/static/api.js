// Calls to the service, with its token.

import { ask } from "./messages.js";

const TOKEN_KEY = "radiofix-token";
let asking = null;

export function takeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (token === null) return;
  sessionStorage.setItem(TOKEN_KEY, token);
  history.replaceState(null, "", location.pathname + location.search);
}

async function askForToken() {
  const field = { type: "password", pattern: "[ -~]+" };
  const token = await ask("Access token (radiofix serve prints it when it starts)", field);
  if (token) sessionStorage.setItem(TOKEN_KEY, token);
  asking = null;
}

/** Resolve to a successful response, or throw the service's reason. */
export async function call(path, options = {}) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN_KEY);
    const headers = { ...options.headers, Authorization: `Bearer ${token ?? ""}` };
    const response = await fetch(`/v1/${path}`, { ...options, headers }).catch(() => {
      throw new Error("The service cannot be reached.");
    });
    if (response.ok) return response;
    if (response.status !== 401) {
      const reply = await response.json().catch(() => ({}));
      const reason = typeof reply.detail === "string" && reply.detail;
      throw new Error(reason || `The service answered ${response.status}.`, { cause: reply });
    }
    if (token === sessionStorage.getItem(TOKEN_KEY)) await (asking ??= askForToken());
  }
}

export const get = async (path) => (await call(path)).json();

export const send = (method, path, value) =>
  call(path, {
    method,
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(value),
  });

/** Call `receive` with each server-sent event until the stream ends. EventSource sends no token. */
export async function listen(path, receive) {
  const reader = (await call(path)).body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (unfinished + read.value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) receive(JSON.parse(line.slice(5)));
  }
}
