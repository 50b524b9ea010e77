// Points on a canvas, with a lasso. The wheel zooms, and Shift or the right button drags the map.

import { element } from "../shell/dom.js";

const MARGIN = 14;
// Up to this many points are drawn as discs. More are written as pixels, which is far quicker.
const MOST_DISCS = 6000;
const NEAR = 10;

export class Scatter {
  /** x and y of each id, from 0 to 1. */
  places = new Float32Array();
  /** An id's red, green, blue and opacity, each up to 255. Null leaves it off the map. */
  colourOf = () => null;
  onLasso = () => {};
  onHover = () => {};
  #view = { zoom: 1, x: 0, y: 0 };
  #points = element("canvas");
  #lasso = element("canvas", { role: "img", ariaLabel: "The map. Draw around some points to select their images." });
  #drag = null;
  #waiting = false;

  constructor() {
    const top = this.#lasso;
    this.node = element("div", { className: "scatter" }, this.#points, top);
    new ResizeObserver(() => this.draw()).observe(this.node);
    top.oncontextmenu = (event) => event.preventDefault();
    top.onpointerdown = (event) => {
      top.setPointerCapture(event.pointerId);
      this.#drag = { pans: event.shiftKey || event.button > 0, path: [[event.offsetX, event.offsetY]] };
      this.onHover(-1);
    };
    top.onpointermove = (event) => this.#moved([event.offsetX, event.offsetY]);
    top.onpointerup = () => this.#released();
    top.onpointercancel = () => this.#drawLasso((this.#drag = null));
    top.onpointerleave = () => this.onHover(-1);
    top.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 500), [event.offsetX, event.offsetY]);
    };
  }

  zoom(factor, [x, y] = [this.node.clientWidth / 2, this.node.clientHeight / 2]) {
    const view = this.#view;
    const zoom = Math.max(1, Math.min(200, view.zoom * factor));
    const by = zoom / view.zoom;
    this.#view = zoom === 1 ? { zoom, x: 0, y: 0 } : { zoom, x: x - (x - view.x) * by, y: y - (y - view.y) * by };
    this.draw();
  }

  draw() {
    if (this.#waiting) return;
    this.#waiting = true;
    requestAnimationFrame(() => {
      this.#waiting = false;
      if (this.node.clientWidth && this.node.clientHeight) this.#drawPoints();
    });
  }

  /** Call `visit(id, x, y, colour)` for each point that is on the screen. */
  #each(visit) {
    const { clientWidth: width, clientHeight: height } = this.node;
    const { zoom, x: left, y: top } = this.#view;
    for (let id = 0; id < this.places.length / 2; id++) {
      const x = left + zoom * (MARGIN + this.places[2 * id] * (width - 2 * MARGIN));
      const y = top + zoom * (MARGIN + this.places[2 * id + 1] * (height - 2 * MARGIN));
      const colour = x >= 0 && x < width && y >= 0 && y < height && this.colourOf(id);
      if (colour) visit(id, x, y, colour);
    }
  }

  #fitted(canvas) {
    canvas.width = this.node.clientWidth * devicePixelRatio;
    canvas.height = this.node.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    return pen;
  }

  #drawPoints() {
    const pen = this.#fitted(this.#points);
    let points = 0;
    this.#each(() => points++);
    if (points <= MOST_DISCS) {
      const radius = Math.max(2, Math.min(6, Math.sqrt((this.node.clientWidth * this.node.clientHeight) / points) / 6));
      return this.#each((_, x, y, [red, green, blue, opacity]) => {
        pen.fillStyle = `rgb(${red} ${green} ${blue} / ${opacity / 255})`;
        pen.beginPath();
        pen.arc(x, y, radius, 0, 2 * Math.PI);
        pen.fill();
      });
    }
    const image = pen.createImageData(this.#points.width, this.#points.height);
    const [pixels, side] = [image.data, Math.round(2 * devicePixelRatio)];
    this.#each((_, x, y, colour) => {
      const corner = Math.floor(y * devicePixelRatio) * image.width + Math.floor(x * devicePixelRatio);
      for (let pixel = 0; pixel < side * side; pixel++) {
        const at = 4 * (corner + Math.floor(pixel / side) * image.width + (pixel % side));
        if (colour[3] >= pixels[at + 3]) for (let part = 0; part < 4; part++) pixels[at + part] = colour[part];
      }
    });
    pen.putImageData(image, 0, 0);
  }

  #drawLasso() {
    const pen = this.#fitted(this.#lasso);
    for (const [x, y] of this.#drag?.path ?? []) pen.lineTo(x, y);
    pen.closePath();
    Object.assign(pen, { lineWidth: 1.5, strokeStyle: getComputedStyle(this.node).color, fillStyle: "#8883" });
    pen.fill("evenodd");
    pen.stroke();
  }

  #nearest([atX, atY]) {
    let [best, least] = [-1, NEAR ** 2];
    this.#each((id, x, y) => {
      const distance = (x - atX) ** 2 + (y - atY) ** 2;
      if (distance < least) [best, least] = [id, distance];
    });
    return best;
  }

  #moved(at) {
    if (!this.#drag) return this.onHover(this.#nearest(at), at);
    const [x, y] = this.#drag.path.at(-1);
    if (Math.hypot(at[0] - x, at[1] - y) < 4) return;
    this.#drag.path.push(at);
    if (!this.#drag.pans) return this.#drawLasso();
    this.#view.x += at[0] - x;
    this.#view.y += at[1] - y;
    this.draw();
  }

  /** A click with no lasso takes the nearest point. */
  #released() {
    const { pans, path } = this.#drag ?? { pans: true };
    this.#drag = null;
    this.#drawLasso();
    if (pans) return;
    const ids = path.length < 3 ? [this.#nearest(path[0])].filter((id) => id >= 0) : [];
    if (path.length >= 3) this.#each((id, x, y) => encloses(path, x, y) && ids.push(id));
    this.onLasso(ids);
  }
}

/** The even-odd rule. */
function encloses(path, x, y) {
  let inside = false;
  for (let at = 0, before = path.length - 1; at < path.length; before = at++) {
    const a = path[at], b = path[before];
    if (a[1] > y !== b[1] > y && x < a[0] + ((b[0] - a[0]) * (y - a[1])) / (b[1] - a[1])) inside = !inside;
  }
  return inside;
}
