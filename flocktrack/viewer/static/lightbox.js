// A picture that can be zoomed and moved, on which points are placed and dragged. Points are [x, y] in its pixels.
import { begin, clamp } from "./common.js";

const GRAB = 14; // screen pixels within which a point is picked up
const SLOP = 5; // and within which a press counts as a click
const CLOSEST = 24; // screen pixels to one of the picture's

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const spot = (event) => [event.offsetX, event.offsetY];

export class Lightbox {
  fingers = new Map();

  /**
   * `handlers` has points(), which gives those that may be dragged; add(point); tap(point), for a click on one of
   * those; moved(); and drawGround(pen, place) and drawPoints(pen, place), of which the first is cut off at the
   * picture's edge.
   */
  constructor(canvas, bitmap, handlers) {
    Object.assign(this, { canvas, bitmap, handlers });
    this.fit();
    new ResizeObserver(() => this.fit()).observe(canvas);
    canvas.onpointerdown = (event) => this.press(event);
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => this.release(event);
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(-clamp(event.deltaY * (event.deltaMode ? 30 : 1), -200, 200) / 300), spot(event));
    };
  }

  // Whole coordinates are the centres of pixels.
  toScreen = (point) => point.map((value, i) => this.corner[i] + this.scale * (value + 0.5));
  toPicture = (at) => at.map((value, i) => +((value - this.corner[i]) / this.scale - 0.5).toFixed(2));
  holds = ([x, y]) => x >= -0.5 && y >= -0.5 && x <= this.bitmap.width - 0.5 && y <= this.bitmap.height - 0.5;

  fit() {
    this.room = [this.canvas.clientWidth, this.canvas.clientHeight];
    this.scale = this.fitting = Math.min(this.room[0] / this.bitmap.width, this.room[1] / this.bitmap.height);
    this.corner = [0, 0];
    this.shift([0, 0]);
  }

  zoom(factor, at = this.room.map((side) => side / 2)) {
    const growth = clamp(this.scale * factor, this.fitting, CLOSEST) / this.scale;
    this.scale *= growth;
    this.shift(at.map((value, i) => (this.corner[i] - value) * (growth - 1)));
  }

  shift(by) {
    this.corner = [this.bitmap.width, this.bitmap.height].map((side, i) => {
      const spare = this.room[i] - side * this.scale;
      return spare > 0 ? spare / 2 : clamp(this.corner[i] + by[i], spare, 0);
    });
    this.draw();
  }

  press(event) {
    if (event.button) return;
    const at = spot(event);
    this.canvas.setPointerCapture(event.pointerId);
    this.fingers.set(event.pointerId, at);
    const held = this.handlers.points().findLast((point) => distance(this.toScreen(point), at) < GRAB);
    this.gesture = this.fingers.size > 1 ? { dragging: true } : { start: at, held };
  }

  move(event) {
    const [before, at] = [this.fingers.get(event.pointerId), spot(event)];
    if (!before || !(this.gesture.dragging ||= distance(at, this.gesture.start) > SLOP)) return;
    const other = [...this.fingers.values()].find((finger) => finger !== before);
    this.fingers.set(event.pointerId, at);
    if (other) {
      this.zoom(distance(at, other) / (distance(before, other) || 1), other);
    } else if (!this.gesture.held) {
      this.shift([at[0] - before[0], at[1] - before[1]]);
    } else if (this.holds(this.toPicture(at))) {
      Object.assign(this.gesture.held, this.toPicture(at));
      this.handlers.moved();
    }
  }

  release(event) {
    if (!this.fingers.delete(event.pointerId) || event.type === "pointercancel") return;
    const point = this.toPicture(spot(event));
    if (this.gesture.dragging) return;
    if (this.gesture.held) this.handlers.tap(this.gesture.held);
    else if (this.holds(point)) this.handlers.add(point, event.pointerType);
  }

  draw() {
    const { pen } = begin(this.canvas);
    const area = [...this.corner, this.bitmap.width * this.scale, this.bitmap.height * this.scale];
    pen.save();
    pen.imageSmoothingEnabled = this.scale < 6;
    pen.drawImage(this.bitmap, ...area);
    pen.beginPath();
    pen.rect(...area);
    pen.clip();
    const place = (point) => (point[0] === null ? null : this.toScreen(point));
    this.handlers.drawGround(pen, place);
    pen.restore();
    this.handlers.drawPoints(pen, place);
  }
}
