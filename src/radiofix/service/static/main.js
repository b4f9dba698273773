// Starts the page, and switches its modes and floors.

import { takeTokenFromAddress } from "./api.js";
import { startDevices } from "./devices.js";
import { byId, choice, fill, onChoice, showChoice } from "./dom.js";
import { load } from "./draft.js";
import { startEditor } from "./editor.js";
import { startLive } from "./live.js";
import { fitFloor, showCrosshair } from "./map.js";
import { complain } from "./messages.js";
import { startOverview } from "./overview.js";
import { startPlan } from "./plan.js";
import { startPlanImage } from "./plan_image.js";
import { startReplay } from "./replay.js";
import { floorIds } from "./site.js";
import { state, update, watch } from "./state.js";
import { startSurvey } from "./survey.js";

function showMode() {
  document.body.dataset.mode = state.mode;
  showChoice(byId("modes"), state.mode);
  showCrosshair(state.mode === "survey" || state.tool !== "select");
  for (const section of document.querySelectorAll("[data-modes]")) {
    section.hidden = !section.dataset.modes.split(" ").includes(state.mode);
  }
}

function showSite() {
  document.title = byId("site-name").textContent = state.site.name ?? "Live map";
  const floors = floorIds(state.site).toReversed();
  byId("floors").hidden = floors.length < 2;
  fill(byId("floors"), floors.map((id) => choice(id, state.floor, `Floor ${id}`)));
}

async function start() {
  takeTokenFromAddress();
  watch(["mode", "tool"], showMode);
  await load();
  watch(["site", "floor"], showSite);
  watch(["floor"], fitFloor);
  onChoice(byId("modes"), (mode) => update({ mode, selection: null }));
  onChoice(byId("floors"), (floor) => update({ floor, selection: null }));
  startPlan();
  startReplay();
  startDevices();
  startOverview();
  startEditor();
  startPlanImage();
  startSurvey();
  startLive();
  if (!state.site.floors.length && !state.site.anchors.length) update({ mode: "edit" });
}

start().catch(complain);
