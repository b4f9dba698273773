// The site being edited: its changes, undoing them, and saving.

import { get, send } from "./api.js";
import { floorIds } from "./site.js";
import { state, update } from "./state.js";

let earlier = []; // Every version since the saved one.

export const isUnsaved = () => earlier.length > 0;

function show(site, selection = null) {
  const floors = floorIds(site);
  update({ site, selection, floor: floors.includes(state.floor) ? state.floor : floors[0] });
}

/** Apply `change` to a copy of the site, as one step that can be undone. */
export function edit(change, selection = state.selection) {
  const site = structuredClone(state.site);
  change(site);
  earlier.push(state.site);
  show(site, selection);
}

export function undo() {
  if (isUnsaved()) show(earlier.pop());
}

export async function load() {
  const site = await get("site");
  earlier = [];
  show(site);
}

export async function save() {
  const [site, steps] = [state.site, earlier.length];
  await send("PUT", "site", site);
  earlier = earlier.slice(steps); // Edits made while the save was under way remain unsaved.
  show({ ...state.site });
}
