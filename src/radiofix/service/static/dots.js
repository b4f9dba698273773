// A Leaflet layer that draws moving devices on one canvas.

const COLOURS = ["#1f5fa8", "#0f8b8d", "#7b4fb5", "#c9457d", "#3d8fe0", "#b5791a"];
const HIGHLIGHT = "#e8781e";
const TRAIL_POINTS = 12;
const MOST_WITH_DETAIL = 150; // More radii and trails than this hide the plan, and cost frames.
const MOST_WITH_LABELS = 30;
const REACH_PX = 16;

function colourOf(id) {
  let hash = 0;
  for (const letter of id) hash = (hash * 31 + letter.codePointAt(0)) % 9973;
  return COLOURS[hash % COLOURS.length];
}

function circle(context, x, y, radius) {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
}

/** Copying a ready picture is much faster than filling and stroking two thousand circles. */
function sprite(colour, radius, ratio) {
  const canvas = document.createElement("canvas");
  canvas.width = canvas.height = 2 * Math.ceil((radius + 1) * ratio);
  const context = canvas.getContext("2d");
  Object.assign(context, { fillStyle: colour, strokeStyle: "#fff", lineWidth: 1.5 * ratio });
  circle(context, canvas.width / 2, canvas.width / 2, radius * ratio);
  context.fill();
  context.stroke();
  return canvas;
}

export class Dots extends L.Layer {
  #canvas = document.createElement("canvas");
  #dots = new Map();
  #sprites = new Map();
  #glide = { start: 0, ms: 1 };
  #highlighted = null;
  #frame = null;

  onAdd(map) {
    map.getPane("dots").append(this.#canvas);
    this.#redraw();
  }

  onRemove() {
    this.#canvas.remove();
  }

  getEvents() {
    return { "move zoom resize": () => this.#redraw() };
  }

  /** Glide to `rows` of {device, x, y, radius, label}; a device not among them disappears. */
  show(rows, glideMs) {
    const dots = new Map();
    for (const row of rows) {
      const { device, x, y } = row;
      const dot = this.#dots.get(device) ?? { x, y, colour: colourOf(device), trail: [] };
      if (dot.row && dot.row.time !== row.time) dot.trail.push([dot.x, dot.y]);
      if (dot.trail.length > TRAIL_POINTS) dot.trail.shift();
      dots.set(device, Object.assign(dot, { row, fromX: dot.x, fromY: dot.y }));
    }
    this.#dots = dots;
    this.#glide = { start: performance.now(), ms: glideMs };
    this.#redraw();
  }

  highlight(device) {
    this.#highlighted = device;
    this.#redraw();
  }

  /** The id of the device nearest to a place on the map, if one is within reach. */
  deviceAt({ lat, lng }) {
    let [nearest, least] = [null, REACH_PX / 2 ** this._map.getZoom()];
    for (const [device, dot] of this.#dots) {
      const distance = Math.hypot(dot.x - lng, dot.y - lat);
      if (distance < least) [nearest, least] = [device, distance];
    }
    return nearest;
  }

  #redraw() {
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      const progress = Math.min(1, (performance.now() - this.#glide.start) / this.#glide.ms);
      for (const dot of this.#dots.values()) {
        dot.x = dot.fromX + progress * (dot.row.x - dot.fromX);
        dot.y = dot.fromY + progress * (dot.row.y - dot.fromY);
      }
      if (this._map) this.draw();
      if (progress < 1 && this.#dots.size) this.#redraw();
    });
  }

  draw() {
    const view = this.#clearedView();
    const dots = [...this.#dots.values()];
    const isCrowd = dots.length > MOST_WITH_DETAIL;
    if (!isCrowd) for (const dot of dots) drawDetail(view, dot, dot.colour, 1);
    for (const dot of dots) this.#stamp(view, dot, dot.colour, isCrowd ? 4 : 6);
    const labelled = dots.filter((dot) => dot.row.label);
    if (labelled.length <= MOST_WITH_LABELS) for (const dot of labelled) drawLabel(view, dot);
    const chosen = this.#dots.get(this.#highlighted);
    if (chosen) {
      drawDetail(view, chosen, HIGHLIGHT, 2);
      this.#stamp(view, chosen, HIGHLIGHT, 8);
      drawLabel(view, chosen);
    }
  }

  /** Lay the canvas over the map's window, and return how metres become its pixels. */
  #clearedView() {
    const [map, canvas, ratio] = [this._map, this.#canvas, devicePixelRatio];
    const size = map.getSize();
    const { x: width, y: height } = size.multiplyBy(ratio).round();
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
      Object.assign(canvas.style, { width: `${size.x}px`, height: `${size.y}px` });
    }
    L.DomUtil.setPosition(canvas, map.containerPointToLayerPoint([0, 0]));
    const context = canvas.getContext("2d");
    context.clearRect(0, 0, width, height);
    const origin = map.latLngToContainerPoint([0, 0]).multiplyBy(ratio);
    const scale = 2 ** map.getZoom() * ratio;
    return { context, ratio, scale, x: (x) => origin.x + x * scale, y: (y) => origin.y - y * scale };
  }

  #stamp({ context, ratio, x, y }, dot, colour, radius) {
    const key = `${colour} ${radius} ${ratio}`;
    if (!this.#sprites.has(key)) this.#sprites.set(key, sprite(colour, radius, ratio));
    const picture = this.#sprites.get(key);
    const half = picture.width / 2;
    context.drawImage(picture, Math.round(x(dot.x)) - half, Math.round(y(dot.y)) - half);
  }
}

function drawDetail({ context, ratio, scale, x, y }, dot, colour, emphasis) {
  Object.assign(context, { fillStyle: colour, strokeStyle: colour, lineJoin: "round" });
  if (dot.row.radius > 0) {
    context.globalAlpha = 0.05 * emphasis ** 2;
    circle(context, x(dot.x), y(dot.y), dot.row.radius * scale);
    context.fill();
  }
  Object.assign(context, { globalAlpha: 0.45 * emphasis, lineWidth: 2 * ratio });
  context.beginPath();
  for (const point of dot.trail) context.lineTo(x(point[0]), y(point[1]));
  context.lineTo(x(dot.x), y(dot.y));
  context.stroke();
  context.globalAlpha = 1;
}

function drawLabel({ context, ratio, x, y }, dot) {
  const text = [dot.row.label ?? dot.row.device, x(dot.x) + 12 * ratio, y(dot.y) + 4 * ratio];
  context.font = `600 ${12 * ratio}px system-ui, sans-serif`;
  Object.assign(context, { fillStyle: "#1b2430", strokeStyle: "#fff", lineWidth: 3 * ratio });
  context.strokeText(...text);
  context.fillText(...text);
}
