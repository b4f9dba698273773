// Zone counts, anchor health, and damage to the service's data.

import { byId, cells, element, fill } from "./dom.js";
import { isOn } from "./site.js";
import { state, watch } from "./state.js";

const WORST_FIRST = ["silent", "stuck", "unheard", "idle", "working"];
const FAULTS = ["silent", "stuck"];
const WORDS = { unheard: "nothing heard yet", idle: "nothing heard lately" };

function listZones() {
  const zones = state.site.zones.filter((zone) => isOn(zone, state.floor));
  const counts = new Map(zones.map((zone) => [zone.id, 0]));
  for (const { zone } of state.positions) if (counts.has(zone)) counts.set(zone, counts.get(zone) + 1);
  const most = Math.max(1, ...counts.values());
  const item = ([id, count]) => {
    const row = element("li", {}, ...cells(id, count));
    row.style.setProperty("--share", `${(100 * count) / most}%`);
    return row;
  };
  fill(byId("zones"), [...counts].map(item));
}

function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

function listAnchors() {
  const { anchors, clock } = state.status;
  const item = (anchor) => {
    const isTimed = anchor.state === "silent" && anchor.last_heard !== null && clock !== null;
    const health = isTimed ? `silent for ${duration(clock - anchor.last_heard)}` : null;
    return element("li", {}, ...cells(anchor.id, health ?? WORDS[anchor.state] ?? anchor.state, { className: anchor.state }));
  };
  const rank = (anchor) => WORST_FIRST.indexOf(anchor.state);
  fill(byId("anchors"), anchors.toSorted((a, b) => rank(a) - rank(b)).map(item));
  const faulty = anchors.filter((anchor) => FAULTS.includes(anchor.state)).length;
  byId("anchor-count").textContent = faulty ? `${faulty} of ${anchors.length}` : anchors.length;
  byId("anchor-health").textContent = faulty ? "anchors faulty" : "anchors, no fault seen";
}

function showDamage() {
  const { damage } = state.status;
  byId("damage").hidden = !damage.length;
  byId("damage-found").textContent = damage.join("\n");
}

export function startOverview() {
  watch(["positions", "site", "floor"], listZones);
  watch(["status"], listAnchors);
  watch(["status"], showDamage);
}
