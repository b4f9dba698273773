// The editing tools: placing anchors, drawing shapes, and changing what is selected.

import { byId, cells, choice, element, fill, onChoice, showChoice } from "./dom.js";
import { edit, isUnsaved, load, save, undo } from "./draft.js";
import { refreshStatus } from "./live.js";
import { map, marker, toLatLng, toPoint } from "./map.js";
import { ask, complain, dismiss, reporting, tell } from "./messages.js";
import { blankFloor, describedFloor, floorIds, partsOf, pointsOf } from "./site.js";
import { Sketch } from "./sketch.js";
import { state, update, watch } from "./state.js";

const HINTS = {
  select: "Drag an anchor to move it. Click a shape to move its corners or delete it.",
  anchor: "Click where the anchor is.",
  zone: "Click each corner of the zone, then Finish.",
  wall: "Click along the wall, then Finish. Leave gaps for doors.",
  obstacle: "Click each corner of a place where nobody stands, then Finish.",
  outline: "Click each corner of the floor, then Finish. This replaces its outline.",
};

const handles = L.layerGroup().addTo(map);
let sketch = null;
let anchorToPlace = null;

/** Ask for an id that none of `parts` has; resolve to null if the user cancels. */
async function askId(kind, parts, value = "") {
  let question = kind === "anchor" ? "Anchor id, as in its readings" : `Name of the ${kind}`;
  for (;;) {
    const id = await ask(question, { value });
    if (!parts.some((part) => part.id === id)) return id;
    [question, value] = [`Another ${kind} has that name. Choose a new one`, id];
  }
}

async function placeAnchor([x, y]) {
  const id = anchorToPlace ?? (await askId("anchor", state.site.anchors));
  anchorToPlace = null;
  if (id) edit((site) => site.anchors.push({ id, x, y, floor: floorToName(site) }));
}

/** On a site that never mentions floors, neither do its new parts. */
function floorToName(site) {
  return site.floors.length || site.anchors.some((anchor) => anchor.floor) ? state.floor : null;
}

function dropSketch() {
  sketch?.remove();
  sketch = null;
  showControls();
}

async function finishSketch() {
  if (!sketch?.isComplete) return;
  const [{ points }, { tool, floor }] = [sketch, state];
  if (tool === "zone") {
    const id = await askId("zone", state.site.zones);
    if (!id) return;
    edit((site) => site.zones.push({ id, outline: points, floor: floorToName(site) }));
  } else {
    edit((site) => {
      const described = describedFloor(site, floor);
      if (tool === "outline") described.outline = points;
      else partsOf(site, floor, tool).push(points);
    });
  }
  dropSketch();
}

function useTool({ latlng }) {
  if (state.mode !== "edit") return;
  if (state.tool === "select") return update({ selection: null });
  if (state.tool === "anchor") return placeAnchor(toPoint(latlng));
  sketch ??= new Sketch({ isClosed: state.tool !== "wall", onFinish: finishSketch });
  sketch.add(latlng);
  showControls();
}

function drawHandles() {
  const { site, floor, selection } = state;
  handles.clearLayers();
  if (!selection || selection.kind === "anchor") return;
  const points = pointsOf(site, floor, selection);
  const options = { className: "sketch", interactive: false };
  const draw = selection.kind === "wall" ? L.polyline : L.polygon;
  const shape = draw(points.map(toLatLng), options).addTo(handles);
  points.forEach((point, i) => {
    const handle = marker(point, "handle", { draggable: true, zIndexOffset: 1000 }).addTo(handles);
    const moved = () => toPoint(handle.getLatLng());
    handle.on("drag", () => shape.setLatLngs(points.with(i, moved()).map(toLatLng)));
    handle.on("dragend", () => edit((copy) => (pointsOf(copy, floor, selection)[i] = moved())));
  });
}

function deleteSelection() {
  if (!state.selection || state.selection.kind === "outline") return;
  const { kind, index } = state.selection;
  edit((site) => partsOf(site, state.floor, kind).splice(index, 1), null);
}

async function renameSelection() {
  const { kind, index } = state.selection;
  const parts = partsOf(state.site, state.floor, kind);
  const id = await askId(kind, parts.toSpliced(index, 1), parts[index].id);
  if (id) edit((site) => (partsOf(site, state.floor, kind)[index].id = id));
}

async function addFloor() {
  const floors = floorIds(state.site).map((id) => ({ id }));
  const id = await askId("floor", floors, String(floors.length));
  if (!id) return;
  edit((site) => {
    const current = describedFloor(site, state.floor);
    for (const part of [...site.anchors, ...site.zones]) part.floor ??= current.id;
    site.floors.push(blankFloor(id, structuredClone(current.outline)));
  }, null);
  update({ floor: id });
}

function showControls() {
  const kind = state.selection?.kind;
  showChoice(byId("tools"), state.tool);
  byId("hint").textContent = anchorToPlace ? `Click where ${anchorToPlace} is.` : HINTS[state.tool];
  byId("finish").disabled = !sketch?.isComplete;
  byId("rename").disabled = kind !== "anchor" && kind !== "zone";
  byId("delete").disabled = !kind || kind === "outline";
  for (const id of ["save", "undo", "discard"]) byId(id).disabled = !isUnsaved();
}

function listUnplaced() {
  const placed = new Set(state.site.anchors.map((anchor) => anchor.id));
  const item = (id) => element("li", {}, choice(id, null, ...cells(id, "Place")));
  fill(byId("unplaced"), state.status.unplaced_anchors.filter((id) => !placed.has(id)).map(item));
}

function pickTool(tool, anchorId = null) {
  anchorToPlace = anchorId;
  update({ tool, selection: null });
  dropSketch();
}

function useKey(event) {
  if (state.mode !== "edit" || event.target.closest("input, dialog")) return;
  if (event.key === "Escape") pickTool("select");
  else if (event.key === "Enter" && sketch) finishSketch();
  else if (event.key === "Delete" || event.key === "Backspace") deleteSelection();
  else if (event.key === "z" && (event.ctrlKey || event.metaKey)) undo();
  else return;
  event.preventDefault();
}

/** A refused draft stays on the page. Where both sides changed one thing, the user chooses. */
async function saveSite(keep) {
  try {
    if (!(await save(keep))) return;
    tell("Site saved.");
    await refreshStatus();
  } catch (error) {
    const version = error.cause?.conflicts_with;
    if (!version) return complain(error);
    const choices = {
      "Keep mine": () => saveSite({ [version]: "draft" }),
      "Keep theirs": () => saveSite({ [version]: "file" }),
      "Not now": () => {},
    };
    tell(`${error.message} Either choice saves all other edits.`, { failure: true, choices });
  }
}

export function startEditor() {
  watch(["mode", "floor"], () => pickTool("select"));
  watch(["site", "selection"], drawHandles);
  watch(["site", "selection", "tool"], showControls);
  watch(["site", "status"], listUnplaced);
  onChoice(byId("tools"), pickTool);
  onChoice(byId("unplaced"), (id) => pickTool("anchor", id));
  map.on("click", useTool);
  document.addEventListener("keydown", useKey);
  addEventListener("beforeunload", (event) => isUnsaved() && event.preventDefault());
  byId("finish").onclick = finishSketch;
  byId("rename").onclick = renameSelection;
  byId("delete").onclick = deleteSelection;
  byId("add-floor").onclick = addFloor;
  byId("undo").onclick = undo;
  byId("discard").onclick = reporting(() => load().then(dismiss));
  byId("save").onclick = () => saveSite();
}
