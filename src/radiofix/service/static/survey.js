// Walking a survey: marking where a device is, and calibrating from the marks.

import { call, send } from "./api.js";
import { inListOrder } from "./devices.js";
import { byId, element, fill } from "./dom.js";
import { refreshStatus } from "./live.js";
import { map, marker, toLatLng, toPoint } from "./map.js";
import { reporting, tell } from "./messages.js";
import { nameOf, state, update, watch } from "./state.js";

const layers = L.layerGroup().addTo(map);
const marks = [];
let here = null;

function draw() {
  layers.clearLayers();
  byId("mark").disabled = !here || state.device === null;
  byId("unmark").disabled = !marks.length;
  if (state.mode !== "survey") return;
  for (const { x, y } of marks.filter((mark) => mark.floor === state.floor)) {
    L.circleMarker(toLatLng([x, y]), { className: "mark", radius: 5, interactive: false }).addTo(layers);
  }
  if (here) marker(here, "pin", { interactive: false }).addTo(layers);
}

function standAt(point) {
  here = point;
  draw();
}

function listDevices() {
  const select = byId("survey-device");
  // Changing the options would close the list under the user's finger.
  if (state.mode !== "survey" || (document.activeElement === select && select.length > 1)) return;
  const { device, positions } = state;
  const isAway = device !== null && !positions.some((row) => row.device === device);
  const rows = inListOrder(isAway ? [...positions, { device }] : positions);
  const options = rows.map((row) => element("option", { value: row.device }, nameOf(row)));
  fill(select, [element("option", { value: "" }, "Choose a device"), ...options]);
  select.value = device ?? "";
}

async function mark() {
  const made = { device: state.device, x: here[0], y: here[1], floor: state.floor };
  const { time } = await (await send("POST", "marks", made)).json();
  marks.push({ ...made, time });
  standAt(null);
  tell("Marked. Walk on to the next place.");
  await refreshStatus();
}

async function unmark() {
  await call(`marks?from=${marks.at(-1).time}`, { method: "DELETE" });
  marks.pop();
  draw();
  tell("The last mark is taken back. Recalibrate to forget what it taught.");
  await refreshStatus();
}

async function calibrate({ target }) {
  Object.assign(target, { disabled: true, textContent: "Calibrating…" });
  try {
    tell((await (await call("calibrate", { method: "POST" })).json()).summary);
    await refreshStatus();
  } finally {
    Object.assign(target, { disabled: false, textContent: "Recalibrate" });
  }
}

function showStatus() {
  const { marks: count, calibration } = state.status;
  byId("mark-count").value = count === 1 ? "1 mark" : `${count} marks`;
  byId("calibration").textContent = calibration;
}

export function startSurvey() {
  watch(["mode", "floor"], () => standAt(null));
  watch(["device"], draw);
  watch(["mode", "positions"], listDevices);
  watch(["status"], showStatus);
  map.on("click", ({ latlng }) => state.mode === "survey" && standAt(toPoint(latlng)));
  byId("survey-device").onchange = ({ target }) => update({ device: target.value || null });
  byId("mark").onclick = reporting(mark);
  byId("unmark").onclick = reporting(unmark);
  byId("calibrate").onclick = reporting(calibrate);
}
