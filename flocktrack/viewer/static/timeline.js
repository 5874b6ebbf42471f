// The whole run as a strip, with its flagged frames marked.
import { $, begin, circle, clamp, clock, colours, label, line, timeTicks } from "./common.js";

const INSET = 16;
const FLAG_COLOURS = {
  no_flock: colours.quiet,
  robot_touching: colours.robot,
  reference_switched: colours.first,
  implausible: colours.b2,
  learning_background: colours.b1,
  learning_model: colours.b1,
};
const flagColour = (flag) => (Object.hasOwn(FLAG_COLOURS, flag) ? FLAG_COLOURS[flag] : colours.bad);

export function listFlags(list, flags) {
  const items = flags.map((flag) => {
    const item = Object.assign(document.createElement("li"), { textContent: flag.replaceAll("_", " ") });
    item.style.setProperty("--colour", flagColour(flag));
    return item;
  });
  list.replaceChildren(...items);
}

export class Timeline {
  marks = new Map(); // each flag's stretches of time

  constructor(setup, seek) {
    const canvas = $("timeline");
    Object.assign(this, { canvas, setup, length: setup.end - setup.start || 1 });
    Object.assign(canvas, { ariaValueMin: setup.start, ariaValueMax: setup.end });
    const follow = (event) => {
      const share = clamp((event.offsetX - INSET) / (canvas.clientWidth - 2 * INSET), 0, 1);
      if (canvas.hasPointerCapture(event.pointerId)) seek(setup.start + share * this.length);
    };
    canvas.onpointermove = follow;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      follow(event);
    };
  }

  add(marks) {
    for (const [from, to, flag] of marks) {
      if (!this.marks.has(flag)) this.marks.set(flag, []);
      this.marks.get(flag).push([from, to]);
    }
    listFlags($("legend"), [...this.marks.keys()]);
  }

  draw(now) {
    const { pen, width } = begin(this.canvas);
    const { start, end, interval } = this.setup;
    const x = (time) => INSET + ((time - start) / this.length) * (width - 2 * INSET);
    Object.assign(this.canvas, { ariaValueNow: now, ariaValueText: clock(now, 2) });
    line(pen, [[x(start), 17], [x(start + this.length), 17]], { stroke: colours.line, width: 18 });
    const lane = 18 / this.marks.size;
    [...this.marks].forEach(([flag, stretches], i) => {
      pen.fillStyle = flagColour(flag);
      for (const [from, to] of stretches) {
        pen.fillRect(x(from), 8 + i * lane, Math.max(x(Math.min(to + interval, end)) - x(from), 2), lane);
      }
    });
    for (const [time, text] of timeTicks(start, end, (this.length * 64) / width)) label(pen, text, [x(time), 38]);
    line(pen, [[x(now), 5], [x(now), 29]], { stroke: colours.text, width: 2 });
    circle(pen, [x(now), 5], 4.5, { fill: colours.text });
  }
}
