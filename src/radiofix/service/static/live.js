// Following the service: positions as they come, and its status and site every few seconds.

import { get, listen } from "./api.js";
import { byId } from "./dom.js";
import { followSite } from "./draft.js";
import { state, update, watch } from "./state.js";

const STATUS_EVERY_MS = 3000;
const SITE_EVERY_MS = 1000;
const RETRY_AFTER_MS = 2000;
let latest = [];

export const refreshStatus = async () => update({ status: await get("status") });

function showConnection(isUp) {
  const [textContent, className] = isUp ? ["Connected", "working"] : ["Reconnecting", "silent"];
  Object.assign(byId("connection"), { textContent, className });
}

function showLatest() {
  if (state.mode !== "replay") update({ positions: latest });
}

function receive(rows) {
  for (const { device, name } of rows) if (name) state.names.set(device, name);
  latest = rows;
  showConnection(true);
  showLatest();
}

async function repeat(action, pauseMs) {
  for (;;) {
    await action().catch(() => showConnection(false));
    await new Promise((resume) => setTimeout(resume, pauseMs));
  }
}

async function follow() {
  receive(await get("positions"));
  await listen("stream", receive);
  showConnection(false);
}

export function startLive() {
  watch(["mode"], showLatest);
  repeat(follow, RETRY_AFTER_MS);
  repeat(refreshStatus, STATUS_EVERY_MS);
  repeat(followSite, SITE_EVERY_MS);
}
