// The devices, on the map and in the searchable list.

import { byId, cells, choice, element, fill, onChoice } from "./dom.js";
import { Dots } from "./dots.js";
import { map, toLatLng } from "./map.js";
import { isOn } from "./site.js";
import { matchesSearch, nameOf, state, update, watch } from "./state.js";

const MOST_LISTED = 5;
const GLIDE_MS = { live: 1000, survey: 1000, replay: 200 };
const collator = new Intl.Collator(undefined, { numeric: true });
const dots = new Dots().addTo(map);

export const forgetTrails = () => dots.show([], 1);

/** Named devices first, then by name. */
export const inListOrder = (rows) =>
  rows.toSorted(
    (a, b) =>
      state.names.has(b.device) - state.names.has(a.device) || collator.compare(nameOf(a), nameOf(b)),
  );

function drawDots() {
  if (state.mode === "edit") return forgetTrails();
  const rows = state.positions
    .filter((row) => row.x !== null && isOn(row, state.floor) && matchesSearch(row))
    .map((row) => ({ ...row, label: state.names.get(row.device) }));
  dots.show(rows, GLIDE_MS[state.mode]);
}

function listDevices() {
  const found = inListOrder(state.positions.filter(matchesSearch));
  const item = (row) =>
    element("li", {}, choice(row.device, state.device, ...cells(nameOf(row), row.zone ?? "")));
  fill(byId("devices"), found.slice(0, MOST_LISTED).map(item));
  const more = found.length - MOST_LISTED;
  byId("more-devices").textContent = more > 0 ? `${more} more; search to find one.` : "";
  byId("device-count").textContent = state.positions.length.toLocaleString();
}

function goTo(device) {
  const row = state.positions.find((each) => each.device === device);
  if (!row || device === state.device) return update({ device: null });
  update({ device, floor: row.floor ?? state.floor });
  if (row.x !== null) map.panInside(toLatLng([row.x, row.y]), { padding: [40, 40] });
}

export function startDevices() {
  watch(["positions", "floor", "search", "mode"], drawDots);
  watch(["positions", "search", "device"], listDevices);
  watch(["device"], () => dots.highlight(state.device));
  onChoice(byId("devices"), goTo);
  byId("search").oninput = ({ target }) => update({ search: target.value.trim().toLowerCase() });
  map.on("click", ({ latlng }) => {
    if (state.mode === "live" || state.mode === "replay") update({ device: dots.deviceAt(latlng) });
  });
}
