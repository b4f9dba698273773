// Playing stored tracks, fetched a minute at a time so that any span can be browsed.

import { forgetTrails } from "./devices.js";
import { byId } from "./dom.js";
import { complain } from "./messages.js";
import { state, update, watch } from "./state.js";
import { fetchTracks } from "./tracks.js";

const DEFAULT_SPAN_S = 600;
const FETCH_S = 60;
const HISTORY_BEHIND_S = 12; // at most, since it waits for hindsight
const SHOWN_FOR_S = 10;
const TICK_MS = 200;

const [slider, from, to] = ["replay-slider", "replay-from", "replay-to"].map(byId);
let loaded = null;
let isFetching = false;
let time = 0;
let ticker = null;

function toField(seconds) {
  const offsetS = new Date(seconds * 1000).getTimezoneOffset() * 60;
  return new Date((seconds - offsetS) * 1000).toISOString().slice(0, 19);
}

const fromField = (field) => Date.parse(field.value) / 1000;

async function fetchFrom(start) {
  isFetching = true;
  try {
    const end = start + FETCH_S;
    loaded = { start, end, rows: await fetchTracks(start - SHOWN_FOR_S, end) };
  } catch (error) {
    pause();
    return complain(error);
  } finally {
    isFetching = false;
  }
  show();
}

function show() {
  if (state.mode !== "replay") return;
  slider.value = time;
  byId("replay-time").value = new Date(time * 1000).toLocaleString();
  if (isFetching) return;
  if (!loaded || time < loaded.start || time >= loaded.end) return fetchFrom(Math.floor(time));
  const recent = loaded.rows.filter((row) => time - SHOWN_FOR_S < row.time && row.time <= time);
  update({ positions: [...new Map(recent.map((row) => [row.device, row])).values()] });
}

function seek(seconds) {
  time = seconds;
  forgetTrails();
  show();
}

function tick() {
  if (isFetching) return;
  time = Math.min(Number(slider.max), time + (byId("replay-speed").value * TICK_MS) / 1000);
  if (time >= slider.max) pause();
  show();
}

function play() {
  if (time >= slider.max) seek(Number(slider.min));
  ticker = setInterval(tick, TICK_MS);
  byId("replay-play").textContent = "Pause";
}

function pause() {
  clearInterval(ticker);
  ticker = null;
  byId("replay-play").textContent = "Play";
}

function applySpan() {
  const [min, max] = [fromField(from), fromField(to)];
  if (!(min < max)) return false;
  Object.assign(slider, { min, max });
  return true;
}

function enterOrLeave() {
  pause();
  forgetTrails();
  loaded = null;
  if (state.mode !== "replay") return;
  const newest = state.positions.reduce((most, row) => Math.max(most, row.time), 0);
  const end = Math.floor(newest || (state.status.clock ?? Date.now() / 1000)) - HISTORY_BEHIND_S;
  [from.value, to.value] = [toField(end - DEFAULT_SPAN_S), toField(end)];
  applySpan();
  seek(end);
}

export function startReplay() {
  watch(["mode"], enterOrLeave);
  slider.oninput = () => seek(Number(slider.value));
  from.onchange = to.onchange = () => applySpan() && seek(Number(slider.min));
  byId("replay-play").onclick = () => (ticker ? pause() : play());
}
