// Questions about a site. Points are [x, y] in metres; boxes are [left, bottom, right, top].

const EMPTY_BOX = [0, 0, 20, 12];
const MARGIN_M = 2;

export function floorIds(site) {
  if (site.floors.length) return site.floors.map((floor) => floor.id);
  const named = [...new Set(site.anchors.map((anchor) => anchor.floor).filter(Boolean))];
  if (!named.some(isNaN)) named.sort((a, b) => a - b);
  return named.length ? named : ["0"];
}

export const floorOf = (site, id) => site.floors.find((floor) => floor.id === id);

/** A part or position may leave out its floor only where the site has just one. */
export const isOn = (part, floorId) => (part.floor ?? floorId) === floorId;

export function corners([left, bottom, right, top]) {
  return [[left, bottom], [right, bottom], [right, top], [left, top]];
}

function boxAround(points, margin) {
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  return [
    Math.min(...xs) - margin,
    Math.min(...ys) - margin,
    Math.max(...xs) + margin,
    Math.max(...ys) + margin,
  ];
}

/** The box that holds all that is known of a floor. */
export function extent(site, floorId) {
  const floor = floorOf(site, floorId);
  const anchors = site.anchors.filter((anchor) => !floor || isOn(anchor, floorId));
  const points = anchors.map(({ x, y }) => [x, y]);
  if (floor) points.push(...floor.outline);
  if (floor?.image) points.push(...corners(floor.image.bounds));
  return points.length ? boxAround(points, floor ? 0 : MARGIN_M) : EMPTY_BOX;
}

export function blankFloor(id, outline) {
  return { id, outline, obstacles: [], walls: [], stairs: [], image: null };
}

/** Return a floor to edit, first describing the floors that so far only anchors imply. */
export function describedFloor(site, floorId) {
  if (!site.floors.length) {
    site.floors = floorIds(site).map((id) => blankFloor(id, corners(extent(site, id))));
  }
  return floorOf(site, floorId);
}

const FLOOR_LISTS = { wall: "walls", obstacle: "obstacles", stairs: "stairs" };

/** The list that holds the parts of a kind. */
export function partsOf(site, floorId, kind) {
  if (kind === "anchor") return site.anchors;
  if (kind === "zone") return site.zones;
  const floor = floorOf(site, floorId);
  if (!floor) return [];
  return kind === "outline" ? [floor.outline] : floor[FLOOR_LISTS[kind]];
}

export function pointsOf(site, floorId, { kind, index }) {
  const part = partsOf(site, floorId, kind)[index];
  return part.outline ?? part;
}
