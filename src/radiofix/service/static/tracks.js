// Reading stored tracks.

import { call } from "./api.js";

const CELL = /(?:"((?:[^"]|"")*)"|([^,\r\n]*))(,|\r?\n|$)/g;

function* csvRows(text) {
  let row = [];
  for (const [, quoted, bare, end] of text.matchAll(CELL)) {
    row.push(quoted?.replaceAll('""', '"') ?? bare);
    if (end === ",") continue;
    if (row.length > 1) yield row;
    row = [];
  }
}

/** Undo the apostrophe that keeps a spreadsheet from running an id as a formula. */
function id(cell) {
  const isEscaped = /^'+[=+\-@\t\r]/.test(cell) && !/^'[+-]?\d+(\.\d+)?$/.test(cell);
  return isEscaped ? cell.slice(1) : cell || null;
}

const number = (cell) => (cell === "" ? null : Number(cell));

/** Resolve to the rows between two times, oldest first. */
export async function fetchTracks(from, to) {
  const [, ...rows] = csvRows(await (await call(`tracks?from=${from}&to=${to}`)).text());
  return rows
    .map(([time, device, x, y, floor, radius, zone]) => ({
      time: number(time),
      device: id(device),
      x: number(x),
      y: number(y),
      floor: id(floor),
      radius: number(radius),
      zone: id(zone),
    }))
    .sort((a, b) => a.time - b.time);
}
