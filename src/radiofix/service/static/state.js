// What the page knows. Modules talk to each other by changing it and watching it.

export const state = {
  mode: "live",
  site: { floors: [], anchors: [], zones: [] }, // With any unsaved edits.
  floor: "0",
  status: { clock: null, anchors: [], unplaced_anchors: [], marks: 0, damage: [], calibration: "" },
  positions: [], // Live or replayed.
  names: new Map(), // Of the named devices seen live; stored tracks carry only ids.
  search: "",
  device: null, // The id of the highlighted one.
  tool: "select",
  selection: null, // {kind, index} of the part being edited.
};

const watchers = [];

/** Call `react` now, and whenever one of `keys` changes. */
export function watch(keys, react) {
  watchers.push({ keys, react });
  react();
}

export function update(changes) {
  const changed = Object.keys(changes).filter((key) => state[key] !== changes[key]);
  Object.assign(state, changes);
  for (const { keys, react } of watchers) {
    if (keys.some((key) => changed.includes(key))) react();
  }
}

export const nameOf = (row) => state.names.get(row.device) ?? row.device;

export const matchesSearch = (row) =>
  [row.device, nameOf(row), row.zone].some((text) => text?.toLowerCase().includes(state.search));
