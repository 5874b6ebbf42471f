// Measures against time.
import { begin, colours, label, line, multiples, roundStep, timeTicks } from "./common.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [46, 14, 6, 22];

export class Plot {
  /** `series` maps columns to colours. A `signed` plot is centred on 0, and broken where landmark 1 changes ends. */
  constructor(canvas, series, signed = false) {
    Object.assign(this, { canvas, series, signed, from: 0, to: 1 });
  }

  timeAt(offsetX) {
    return this.from + ((offsetX - LEFT) / (this.canvas.clientWidth - LEFT - RIGHT)) * (this.to - this.from);
  }

  draw(allPoints, [from, to], now) {
    Object.assign(this, { from, to });
    const { pen, width, height } = begin(this.canvas);
    const points = allPoints.filter((point) => point.time_s >= from && point.time_s <= to);
    const columns = Object.keys(this.series);
    const largest = Math.max(0, ...columns.map((c) => points.reduce((most, p) => Math.max(most, Math.abs(p[c])), 0)));
    const step = roundStep((largest || 1) / (this.signed ? 2 : 4));
    const high = step * Math.ceil((largest || 1) / step);
    const low = this.signed ? -high : 0;
    const x = (time) => LEFT + ((time - from) / (to - from)) * (width - LEFT - RIGHT);
    const y = (value) => TOP + ((high - value) / (high - low)) * (height - TOP - BOTTOM);

    for (const value of multiples(step, low - step / 2, high + step / 2)) {
      line(pen, [[LEFT, y(value)], [width - RIGHT, y(value)]], { stroke: colours.line });
      if (largest) label(pen, value >= 1e4 ? `${value / 1e3}k` : value, [LEFT - 7, y(value)], { align: "right" });
    }
    for (const [time, text] of timeTicks(from, to, ((to - from) * 64) / width)) label(pen, text, [x(time), height - 10]);
    for (const [column, stroke] of Object.entries(this.series)) {
      const trace = points.flatMap((point) => {
        const spot = point[column] === null ? null : [x(point.time_s), y(point[column])];
        return (this.signed ? point.breaks.length : point.breaks.includes("after_gap")) ? [null, spot] : [spot];
      });
      line(pen, trace, { stroke, width: 1.75 });
    }
    if (now >= from && now <= to) line(pen, [[x(now), TOP], [x(now), height - BOTTOM]], { stroke: colours.text });
  }
}
