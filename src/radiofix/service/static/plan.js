// Drawing the current floor: its image, shapes and anchors.

import { call } from "./api.js";
import { edit } from "./draft.js";
import { asText, map, marker, toBounds, toLatLng, toPoint } from "./map.js";
import { complain } from "./messages.js";
import { floorOf, isOn, partsOf } from "./site.js";
import { state, update, watch } from "./state.js";

const shapes = L.layerGroup().addTo(map);
const anchors = L.layerGroup().addTo(map);
const picture = L.layerGroup().addTo(map);
const imageUrls = new Map();
const anchorMarkers = new Map();

const isSelecting = () => state.mode === "edit" && state.tool === "select";

function addShape(kind, points, index) {
  const line = points.map(toLatLng);
  const isLine = kind === "wall" || kind === "outline";
  const options = { fill: !isLine, interactive: isSelecting(), bubblingMouseEvents: false };
  // A line gets a wide, invisible twin that a finger can hit.
  for (const className of isLine ? [kind, "grip"] : [kind]) {
    (kind === "wall" ? L.polyline : L.polygon)(line, { ...options, className })
      .on("click", () => update({ selection: { kind, index } }))
      .addTo(shapes);
  }
}

function addLabel(zone) {
  const icon = L.divIcon({ className: "label", iconSize: [0, 0], html: asText(zone.id) });
  const centre = L.PolyUtil.polygonCenter(zone.outline.map(toLatLng), {
    project: ({ lat, lng }) => L.point(lng, lat),
    unproject: ({ x, y }) => L.latLng(y, x),
  });
  L.marker(centre, { icon, pane: "labels", interactive: false, keyboard: false }).addTo(shapes);
}

const boxArea = (points) => {
  const { x, y } = L.bounds(points).getSize();
  return x * y;
};

function drawShapes() {
  const { site, floor } = state;
  shapes.clearLayers();
  for (const outline of partsOf(site, floor, "outline")) {
    const options = { className: "ground", pane: "ground", interactive: false };
    L.polygon(outline.map(toLatLng), options).addTo(shapes);
  }
  // The largest first, so that a zone inside another can be clicked.
  const zones = [...site.zones.entries()].filter(([, zone]) => isOn(zone, floor));
  zones.sort(([, a], [, b]) => boxArea(b.outline) - boxArea(a.outline));
  for (const [index, zone] of zones) {
    addShape("zone", zone.outline, index);
    addLabel(zone);
  }
  for (const kind of ["stairs", "obstacle", "wall", "outline"]) {
    partsOf(site, floor, kind).forEach((points, index) => addShape(kind, points, index));
  }
}

function drawAnchors() {
  anchors.clearLayers();
  anchorMarkers.clear();
  state.site.anchors.forEach((anchor, index) => {
    if (!isOn(anchor, state.floor)) return;
    const options = { draggable: isSelecting(), bubblingMouseEvents: !isSelecting() };
    const shown = marker([anchor.x, anchor.y], "anchor", options)
      .bindTooltip(asText(anchor.id), { direction: "top", offset: [0, -8] })
      .on("click", () => isSelecting() && update({ selection: { kind: "anchor", index } }))
      .on("dragend", () => {
        const [x, y] = toPoint(shown.getLatLng());
        edit((site) => Object.assign(site.anchors[index], { x, y }));
      })
      .addTo(anchors);
    anchorMarkers.set(anchor.id, shown);
  });
  colourAnchors();
}

function colourAnchors() {
  const health = new Map(state.status.anchors.map((anchor) => [anchor.id, anchor.state]));
  const selected = state.selection?.kind === "anchor" && state.site.anchors[state.selection.index];
  for (const [id, shown] of anchorMarkers) {
    const { classList } = shown.getElement();
    for (const name of ["working", "silent", "stuck"]) classList.toggle(name, health.get(id) === name);
    classList.toggle("selected", id === selected?.id);
  }
}

function imageUrl(file) {
  if (!imageUrls.has(file)) {
    const fetched = call(`plans/${encodeURIComponent(file)}`);
    imageUrls.set(file, fetched.then((response) => response.blob()).then(URL.createObjectURL));
  }
  return imageUrls.get(file);
}

async function drawImage() {
  const currentImage = () => floorOf(state.site, state.floor)?.image;
  const image = currentImage();
  const url = image && (await imageUrl(image.file).catch(complain));
  if (image !== currentImage()) return;
  picture.clearLayers();
  if (url) L.imageOverlay(url, toBounds(image.bounds), { pane: "image", opacity: 0.8 }).addTo(picture);
}

export function startPlan() {
  watch(["site", "floor"], drawImage);
  watch(["site", "floor", "mode", "tool"], drawShapes);
  watch(["site", "floor", "mode", "tool"], drawAnchors);
  watch(["status", "selection"], colourAnchors);
}
