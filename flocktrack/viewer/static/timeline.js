// The whole run as a strip, with a named lane under it for each flag.
import { $, begin, circle, clamp, clock, colours, label, line, timeTicks } from "./common.js";
import { explainFlags, flagColour, listFlags } from "./flags.js";

const [INSET, LANES_TOP, LANE] = [16, 26, 14];
const REACH = 10; // pixels within which a click in a lane goes to its mark

export class Timeline {
  lanes = []; // as [flag, marks], and each mark as [from, until, first frame]
  excluded = [];
  chosen = null;

  /** `go` is given a {time} or a {frame}. */
  constructor(setup, go) {
    const canvas = $("timeline");
    Object.assign(this, { canvas, setup, now: setup.start, length: setup.end - setup.start || 1 });
    Object.assign(canvas, { ariaValueMin: setup.start, ariaValueMax: setup.end });
    const timeAt = (event) => setup.start + this.length * clamp((event.offsetX - INSET) / this.room, 0, 1);
    canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && go({ time: timeAt(event) });
    canvas.onpointerdown = (event) => {
      const frame = this.markNear(timeAt(event), event.offsetY);
      if (frame === null) canvas.setPointerCapture(event.pointerId);
      go(frame === null ? { time: timeAt(event) } : { frame });
    };
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  get room() {
    return this.canvas.clientWidth - 2 * INSET;
  }

  /** The first frame of the nearest mark in the lane at this height, unless the time is well inside a long one. */
  markNear(time, y) {
    const reach = (REACH * this.length) / this.room;
    const away = ([from, until]) => Math.max(from - time, time - until, 0);
    const marks = this.lanes[Math.floor((y - LANES_TOP) / LANE)]?.[1] ?? [];
    const mark = marks.reduce((best, each) => (away(each) < away(best) ? each : best), marks[0]);
    if (!mark || away(mark) > reach || (!away(mark) && mark[1] - mark[0] > 2 * reach)) return null;
    return mark[2];
  }

  show(lanes) {
    const flags = (this.lanes = lanes).map(([flag]) => flag);
    listFlags($("legend"), flags, this.setup.meanings);
    explainFlags(flags, this.setup.meanings);
    this.draw();
  }

  draw(now = this.now) {
    const { pen, width, height } = begin(this.canvas);
    const { start, end, interval } = this.setup;
    const x = (time) => INSET + ((time - start) / this.length) * this.room;
    const fill = (colour, from, until, top, depth) => {
      pen.fillStyle = colour;
      pen.fillRect(x(from), top, Math.max(x(Math.min(until + interval, end)) - x(from), 2), depth);
    };
    Object.assign(this.canvas, { ariaValueNow: (this.now = now), ariaValueText: clock(now, 2) });
    line(pen, [[x(start), 15], [x(start + this.length), 15]], { stroke: colours.line, width: 16 });
    for (const { start_s, end_s } of this.excluded) fill(`${colours.bad}b0`, start_s, end_s, 7, 16);
    if (this.chosen) fill(`${colours.text}70`, this.chosen.start_s, this.chosen.end_s, 7, 16);
    this.lanes.forEach(([flag, marks], i) => {
      fill(colours.well, start, end, LANES_TOP + i * LANE + 1, LANE - 2);
      for (const [from, until] of marks) fill(flagColour(flag), from, until, LANES_TOP + i * LANE + 1, LANE - 2);
    });
    for (const [time, text] of timeTicks(start, end, (this.length * 64) / width)) label(pen, text, [x(time), height - 9]);
    line(pen, [[x(now), 5], [x(now), height - 19]], { stroke: colours.text, width: 1.5 });
    circle(pen, [x(now), 5], 4.5, { fill: colours.text });
  }
}
