// The site being edited: its changes, undoing them, saving, and following other people's edits.

import { get, send } from "./api.js";
import { remark, warn } from "./messages.js";
import { floorIds } from "./site.js";
import { state, update } from "./state.js";

const LISTS = ["floors", "anchors", "zones"];
let earlier = []; // Every version since the saved one.
let version = null; // Of the site that the service last gave.
let newerVersion = null; // The last one of which the user was told.
let lastKey = 0;
let isSaving = false;

export const isUnsaved = () => earlier.length > 0;

/** Each part has a key, by which it stays the same part when it is renamed and moved. */
function show(site, selection = null) {
  for (const list of LISTS) for (const part of site[list]) part.key ??= ++lastKey;
  const floors = floorIds(site);
  update({ site, selection, floor: floors.includes(state.floor) ? state.floor : floors[0] });
}

function adopt({ version: given, ...site }) {
  [earlier, version] = [[], given];
  show(site);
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

export const load = async () => adopt(await get("site"));

/** The site as the service takes it: each part says which id it had in `base`. */
function described(site, base) {
  const lists = LISTS.map((list) => {
    const ids = new Map(base[list].map(({ key, id }) => [key, id]));
    return [list, site[list].map(({ key, ...part }) => ({ ...part, was: ids.get(key) ?? null }))];
  });
  return { ...site, ...Object.fromEntries(lists) };
}

/**
 * Merge the draft into the file, unless a save is under way; resolve to whether it did.
 * `keep` says which side wins, by the version that the draft conflicts with.
 */
export async function save(keep = {}) {
  if (isSaving) return false;
  const [site, base] = [state.site, earlier[0] ?? state.site];
  isSaving = true;
  try {
    const body = { ...described(site, base), base: described(base, base), keep };
    const saved = await (await send("PUT", "site", body)).json();
    if (state.site === site) {
      adopt(saved);
    } else {
      // Edits made while the save was under way remain unsaved.
      earlier = earlier.includes(site) ? earlier.slice(earlier.indexOf(site)) : [site];
      newerVersion = saved.version;
      show({ ...state.site });
    }
    return true;
  } finally {
    isSaving = false;
  }
}

/** A part must not change under an open question, or a dragging finger. */
const isBusy = () => isSaving || document.querySelector("dialog, .leaflet-drag-target") !== null;

/** Show the service's latest site. A draft stays as it is, and is merged when it is saved. */
export async function followSite() {
  const before = state.site;
  const latest = await get("site/state");
  warn(latest.problem);
  if (latest.version === version || isBusy() || state.site !== before) return;
  if (!isUnsaved()) {
    const site = await get("site");
    if (state.site === before && !isBusy()) adopt(site);
  } else if (latest.version !== newerVersion) {
    newerVersion = latest.version;
    remark("The site was changed elsewhere. Saving merges your edits into it.");
  }
}
