// Walking a survey: marking where a device is, and calibrating from the marks.

import { call, get, send } from "./api.js";
import { inListOrder } from "./devices.js";
import { byId, element, fill, onChoice } from "./dom.js";
import { refreshStatus } from "./live.js";
import { asText, map, marker, toLatLng, toPoint } from "./map.js";
import { reporting, tell } from "./messages.js";
import { floorIds } from "./site.js";
import { nameOf, state, update, watch } from "./state.js";

const MINE_KEY = "radiofix-marks";
const layers = L.layerGroup().addTo(map);
let marks = []; // Everyone's.
let unused = []; // The ids that the last calibration left out.
let summary = null; // Of that calibration, until the survey is left.
let here = null;

/** The marks made in this tab, oldest first. Only these are undone. */
function mine() {
  const made = JSON.parse(sessionStorage.getItem(MINE_KEY)) ?? [];
  return marks.filter(({ id, time }) => made.some((own) => own.id === id && own.time === time));
}

function faultOf({ id, floor, readings }) {
  if (!floorIds(state.site).includes(floor)) return "its floor is gone";
  if (!readings) return "no readings";
  return unused.includes(id) ? "its signals are from elsewhere" : null;
}

function item(mark) {
  const fault = faultOf(mark);
  const place = `${mark.id}. ${mark.name ?? mark.device}`;
  const detail = `At ${mark.x}, ${mark.y} on floor ${mark.floor}; ${fault ?? `${mark.readings} readings`}`;
  const remove = element("button", { value: mark.id, className: "danger" }, "Remove");
  remove.setAttribute("aria-label", `Remove mark ${mark.id}`);
  const remark = element("small", fault ? { className: "silent" } : {}, detail);
  return element("li", {}, element("span", {}, place, remark), remove);
}

function draw() {
  layers.clearLayers();
  byId("mark").disabled = !here || state.device === null;
  byId("unmark").disabled = !mine().length;
  if (state.mode !== "survey") return;
  fill(byId("marks"), marks.toReversed().map(item));
  for (const mark of marks.filter(({ floor }) => floor === state.floor)) {
    const className = `mark ${faultOf(mark) ? "silent" : "working"}`;
    const icon = L.divIcon({ className, iconSize: [22, 22], html: asText(mark.id) });
    L.marker(toLatLng([mark.x, mark.y]), { icon, interactive: false, keyboard: false }).addTo(layers);
  }
  if (here) marker(here, "pin", { interactive: false }).addTo(layers);
}

async function fetchMarks() {
  if (state.mode !== "survey") return;
  marks = await get("marks");
  draw();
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
  const place = { device: state.device, x: here[0], y: here[1], floor: state.floor };
  const { id, time } = await (await send("POST", "marks", place)).json();
  const made = JSON.parse(sessionStorage.getItem(MINE_KEY)) ?? [];
  sessionStorage.setItem(MINE_KEY, JSON.stringify([...made, { id, time }]));
  await fetchMarks();
  standAt(null);
  tell("Marked. Walk on to the next place.");
  await refreshStatus();
}

async function remove(id) {
  await call(`marks/${id}`, { method: "DELETE" });
  await fetchMarks();
  tell(`Mark ${id} is taken back. Recalibrate to forget what it taught.`);
  await refreshStatus();
}

async function calibrate({ target }) {
  Object.assign(target, { disabled: true, textContent: "Calibrating…" });
  try {
    ({ summary, unused_marks: unused } = await (await call("calibrate", { method: "POST" })).json());
    const failure = unused.length > 0;
    tell(failure ? `Recalibrated without mark ${unused.join(", ")}.` : summary, { failure });
    await refreshStatus();
  } finally {
    Object.assign(target, { disabled: false, textContent: "Recalibrate" });
  }
}

function showStatus() {
  const { marks: count, calibration } = state.status;
  byId("mark-count").value = count === 1 ? "1 mark" : `${count} marks`;
  byId("calibration").textContent = summary ?? calibration;
}

export function startSurvey() {
  watch(["mode", "floor"], () => standAt(null));
  watch(["device"], draw);
  watch(["mode", "positions"], listDevices);
  watch(["mode"], () => (summary = null));
  watch(["status"], showStatus);
  watch(["mode", "status"], () => fetchMarks().catch(() => {})); // The header shows a lost link.
  map.on("click", ({ latlng }) => state.mode === "survey" && standAt(toPoint(latlng)));
  byId("survey-device").onchange = ({ target }) => update({ device: target.value || null });
  byId("mark").onclick = reporting(mark);
  byId("unmark").onclick = reporting(() => remove(mine().at(-1).id));
  onChoice(byId("marks"), reporting(remove));
  byId("calibrate").onclick = reporting(calibrate);
}
