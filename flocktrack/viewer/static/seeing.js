// What the tracker sees under the draft, on frames from all over the footage.
import { $, ask, circle, clock, colours, decodePicture, label, line, make } from "./common.js";
import { drawFigures } from "./flock.js";

const ROLES = { flock: colours.flock, stray: colours.b3, herder: colours.robot, other: colours.b2 };
const BLIND = { obscured: "This frame is dark or covered.", camera_moved: "The camera is out of place in this frame." };
const counted = (count, thing) => `${count || "no"} ${thing}${count === 1 ? "" : "s"}`;

export class Seeing {
  number = 0; // of the frame on show
  seen = null;
  pictures = [];

  constructor(times, lightbox) {
    this.lightbox = lightbox;
    this.pictures[0] = lightbox.bitmap;
    this.buttons = times.map((time, i) =>
      make("button", { role: "radio", onclick: () => this.turnTo(i) }, make("b"), make("small", {}, clock(time, +(times.at(-1) < 60)))),
    );
    $("film").append(...this.buttons);
    this.show(null);
  }

  async turnTo(number) {
    this.wanted = number;
    const bitmap = await (this.pictures[number] ??= ask("picture", { frame: number }).then(decodePicture));
    if (number !== this.wanted) return;
    [this.number, this.lightbox.bitmap] = [number, bitmap];
    this.show(this.seen);
  }

  show(seen, otherwise = "Looking…") {
    const frame = (this.seen = seen)?.frames[this.number];
    this.buttons.forEach((button, i) => {
      button.ariaChecked = i === this.number;
      button.firstChild.textContent = seen?.frames[i].values.animals ?? "–";
    });
    const { animals, groups } = frame?.values ?? {};
    const words = frame && `${counted(animals, "animal")}${groups ? ` in ${counted(groups, "group")}` : ""}, ${counted(frame.herders, "herder")}`;
    $("seen").textContent = frame ? (animals === null && BLIND[frame.status]) || words : otherwise;
    this.lightbox.draw();
  }

  draw(pen, place) {
    const frame = this.seen?.frames[this.number];
    if (!frame) return;
    drawFigures(pen, { ...frame.in_picture, centre: null }, place, 0.8);
    pen.font = "bold 13px system-ui, sans-serif";
    for (const { outline, role, count } of frame.bodies) {
      const ring = outline.map(place);
      line(pen, ring, { stroke: ROLES[role], fill: `${ROLES[role]}50`, closed: true });
      const middle = [0, 1].map((axis) => ring.reduce((sum, point) => sum + point[axis], 0) / ring.length);
      if (count < 2) continue;
      circle(pen, middle, 9, { fill: colours.page });
      label(pen, count, middle, { colour: colours.text });
    }
  }
}
