// The Leaflet map, in metres: latitude is y and longitude is x.

import { byId, element } from "./dom.js";
import { corners, extent } from "./site.js";
import { state } from "./state.js";

export const map = L.map("map", {
  crs: L.CRS.Simple,
  minZoom: -3,
  maxZoom: 10,
  zoomSnap: 0,
  zoomAnimation: false, // The canvas of dots is redrawn, not stretched.
  doubleClickZoom: false,
  attributionControl: false,
}).setView([0, 0], 5);

L.control.scale({ imperial: false }).addTo(map);
for (const [pane, zIndex] of Object.entries({ ground: 300, image: 350, labels: 610, dots: 620 })) {
  Object.assign(map.createPane(pane).style, { zIndex, pointerEvents: "none" });
}

export const toLatLng = ([x, y]) => L.latLng(y, x);
export const toCentimetre = (metres) => Math.round(metres * 100) / 100;
export const toPoint = ({ lat, lng }) => [toCentimetre(lng), toCentimetre(lat)];
export const toBounds = (box) => L.latLngBounds(corners(box).map(toLatLng));

/** Leaflet reads a string as HTML, so give it a node. */
export const asText = (text) => element("span", {}, text);

export function marker(point, className, options = {}) {
  const icon = L.divIcon({ className, iconSize: [26, 26] });
  return L.marker(toLatLng(point), { icon, ...options });
}

export function fitFloor() {
  map.invalidateSize();
  map.fitBounds(toBounds(extent(state.site, state.floor)), { padding: [28, 28], animate: false });
}

export function showCrosshair(shown) {
  byId("map").classList.toggle("placing", shown);
}
