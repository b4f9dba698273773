// Uploading a floor's image, and giving it its size and place.

import { call } from "./api.js";
import { byId } from "./dom.js";
import { edit } from "./draft.js";
import { fitFloor, map, marker, toCentimetre, toPoint } from "./map.js";
import { ask, reporting } from "./messages.js";
import { corners, describedFloor, extent, floorOf } from "./site.js";
import { state, watch } from "./state.js";

const handles = L.layerGroup().addTo(map);
const currentImage = () => floorOf(state.site, state.floor)?.image;

function setImage(file, [left, bottom], width, aspect) {
  const bounds = [left, bottom, left + width, bottom + width / aspect].map(toCentimetre);
  edit((site) => {
    const isBlank = !site.floors.length && !site.anchors.length;
    const floor = describedFloor(site, state.floor);
    // Until an outline is drawn, it is the image's edge.
    const followsImage = floor.image && `${floor.outline}` === `${corners(floor.image.bounds)}`;
    if (isBlank || followsImage) floor.outline = corners(bounds);
    floor.image = { file, bounds };
  });
}

function adjustImage({ corner, width }) {
  const { file, bounds } = currentImage();
  const [left, bottom, right, top] = bounds;
  setImage(file, corner ?? [left, bottom], width ?? right - left, (right - left) / (top - bottom));
}

async function upload({ target }) {
  const [chosen] = target.files;
  target.value = "";
  if (!chosen) return;
  const picture = await createImageBitmap(chosen).catch(() => {
    throw new Error(`${chosen.name} is not a PNG or JPEG image.`);
  });
  const [left, bottom, right] = currentImage()?.bounds ?? extent(state.site, state.floor);
  const field = { type: "number", min: 0.1, step: "any", value: toCentimetre(right - left) };
  const width = await ask("Width of the whole image, in metres", field);
  if (!width) return;
  const { file } = await (await call("plans", { method: "POST", body: chosen })).json();
  setImage(file, [left, bottom], Number(width), picture.width / picture.height);
  fitFloor();
}

function resize({ target }) {
  if (!target.value || !target.reportValidity()) return;
  adjustImage({ width: target.valueAsNumber });
  fitFloor();
}

function showControls() {
  const bounds = currentImage()?.bounds;
  byId("plan-width").disabled = !bounds;
  byId("plan-width").value = bounds ? toCentimetre(bounds[2] - bounds[0]) : "";
  handles.clearLayers();
  if (!bounds || state.mode !== "edit" || state.tool !== "select" || state.selection) return;
  marker(bounds, "pin", { draggable: true, title: "Move the image" })
    .on("dragend", ({ target }) => adjustImage({ corner: toPoint(target.getLatLng()) }))
    .addTo(handles);
}

export function startPlanImage() {
  watch(["site", "floor", "mode", "tool", "selection"], showControls);
  byId("plan-file").onchange = reporting(upload);
  byId("plan-width").onchange = resize;
}
