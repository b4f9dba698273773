// A shape being drawn, corner by corner.

import { map, marker, toLatLng, toPoint } from "./map.js";

export class Sketch {
  points = [];
  #layers = L.layerGroup().addTo(map);
  #line;
  #follow = ({ latlng }) => this.#line.setLatLngs([...this.points.map(toLatLng), latlng]);

  /** `onFinish` is called on a click on the first or last corner. */
  constructor({ isClosed, onFinish }) {
    Object.assign(this, { isClosed, onFinish });
    const options = { className: "sketch", interactive: false, fill: isClosed };
    this.#line = (isClosed ? L.polygon : L.polyline)([], options).addTo(this.#layers);
    map.on("mousemove", this.#follow);
  }

  get isComplete() {
    return this.points.length >= (this.isClosed ? 3 : 2);
  }

  add(latlng) {
    const point = toPoint(latlng);
    const index = this.points.push(point) - 1;
    this.#line.setLatLngs(this.points.map(toLatLng));
    marker(point, "handle")
      .on("click", () => this.#revisit(index))
      .addTo(this.#layers);
  }

  #revisit(index) {
    const closesWall = !this.isClosed && index === 0 && this.points.length > 2;
    if (closesWall) this.points.push([...this.points[0]]);
    if (this.isComplete && (index === 0 || index === this.points.length - 1)) this.onFinish();
  }

  remove() {
    map.off("mousemove", this.#follow);
    this.#layers.remove();
  }
}
