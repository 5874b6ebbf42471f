// The flock and its herders, on the camera's picture and on the map.
import { begin, circle, clamp, colours, label, line, multiples, roundStep } from "./common.js";

const SHADE = "#000000a0"; // under each line, so that it shows on light ground too
const TRAIL_SHARE = 0.5; // of the plots' stretch of time

export function drawPicture(canvas, setup, moment, bitmap) {
  const { pen, width, height } = begin(canvas);
  const [across, down] = setup.size;
  const scale = Math.min(width / across, height / down);
  const [left, top] = [(width - scale * across) / 2, (height - scale * down) / 2];
  if (bitmap) pen.drawImage(bitmap, left, top, scale * across, scale * down);
  else label(pen, moment ? "No picture" : "Waiting for the first frame", [width / 2, height - 16]);
  // Whole coordinates are the centres of pixels.
  const place = ([x, y]) => [left + scale * (x + 0.5), top + scale * (y + 0.5)];
  if (!moment) return;
  pen.beginPath();
  pen.rect(left, top, scale * across, scale * down);
  pen.save();
  pen.clip();
  drawBorders(pen, moment.in_picture, place);
  pen.restore();
  drawFigures(pen, moment.in_picture, place, clamp((scale * across) / 700, 0.6, 1));
}

/** The edges of the arena and the ignored places. A point that is behind the camera has no numbers. */
export function drawBorders(pen, { arena, ignored }, place) {
  const ring = (points) => [...points, points[0]].map((point) => (point[0] === null ? null : place(point)));
  for (const edge of ignored ?? []) line(pen, ring(edge), { stroke: colours.bad, fill: `${colours.bad}40`, width: 1.5 });
  if (!arena) return;
  line(pen, ring(arena), { stroke: SHADE, width: 3.5 });
  line(pen, ring(arena), { stroke: colours.arena, width: 2 });
}

export function drawMap(canvas, setup, moment, points) {
  const { pen, width, height } = begin(canvas);
  const [[x0, y0], [x1, y1]] = setup.bounds;
  const scale = Math.max(Math.min((width - 32) / (x1 - x0), (height - 48) / (y1 - y0)), 1e-9);
  const flip = setup.y_up ? -1 : 1;
  const place = ([x, y]) => [width / 2 + scale * (x - (x0 + x1) / 2), height / 2 - 12 + flip * scale * (y - (y0 + y1) / 2)];
  const rim = (setup.arena ?? [[x0, y0], [x1, y0], [x1, y1], [x0, y1]]).map(place);
  const step = roundStep(28 / scale);

  line(pen, rim, { fill: colours.well, closed: true });
  pen.save();
  pen.clip();
  for (const x of multiples(step, x0, x1)) line(pen, [place([x, y0]), place([x, y1])], { stroke: colours.line });
  for (const y of multiples(step, y0, y1)) line(pen, [place([x0, y]), place([x1, y])], { stroke: colours.line });
  drawBorders(pen, { ignored: setup.ignored }, place);
  pen.restore();
  line(pen, rim, { stroke: colours.quiet, closed: true });
  line(pen, [[14, height - 12], [14 + step * scale, height - 12]], { stroke: colours.quiet, width: 2 });
  label(pen, `${+step.toPrecision(3)} ${setup.unit}`, [22 + step * scale, height - 12], { align: "left" });
  label(pen, `x →   y ${setup.y_up ? "↑" : "↓"}`, [width - 14, height - 12], { align: "right" });
  if (!moment) return;

  const now = moment.values.time_s;
  for (const who of ["robot2", "robot", "flock"]) {
    // Each trail is drawn over its own newer part, so that it fades towards its end.
    for (const share of [1, 0.75, 0.5, 0.25]) {
      const trail = points
        .filter((point) => point.time_s <= now && point.time_s > now - share * TRAIL_SHARE * setup.window)
        .flatMap((point) => {
          const spot = point[`${who}_x`] == null ? null : place([point[`${who}_x`], point[`${who}_y`]]);
          return point.breaks.includes("after_gap") ? [null, spot] : [spot];
        });
      line(pen, trail, { stroke: `${colours[who]}48`, width: 2 });
    }
  }
  drawFigures(pen, moment.on_ground, place, 0.7);
}

export function drawFigures(pen, { landmarks, centre, ahead, robot, robot2, forecast, robot_facing, robot2_facing }, place, size) {
  const shaded = (points, stroke, more) => {
    line(pen, points, { ...more, stroke: SHADE, width: 3.5 * size });
    line(pen, points, { closed: more?.closed, stroke, width: 2 * size });
  };
  if (landmarks) {
    const outline = landmarks.map(place);
    shaded(outline, colours.flock, { closed: true, fill: `${colours.flock}20` });
    const roomy = Math.hypot(outline[1][0] - outline[0][0], outline[1][1] - outline[0][1]) > 8 * size;
    if (roomy) for (const point of outline) circle(pen, point, 3 * size, { fill: colours.flock, stroke: SHADE });
    circle(pen, outline[0], 5 * size, { fill: colours.first, stroke: SHADE });
  }
  if (centre && ahead) {
    const [tail, tip] = [place(centre), place(ahead)];
    const angle = Math.atan2(tip[1] - tail[1], tip[0] - tail[0]);
    const barb = (turn) => [tip[0] - 9 * size * Math.cos(angle + turn), tip[1] - 9 * size * Math.sin(angle + turn)];
    shaded([tail, tip, null, barb(0.5), tip, barb(-0.5)], colours.b1);
  }
  if (forecast && centre) {
    const ring = forecast.map(place);
    const middle = [0, 1].map((axis) => ring.reduce((sum, point) => sum + point[axis], 0) / ring.length);
    shaded([place(centre), middle], colours.b2);
    shaded(ring, colours.b2, { closed: true, fill: `${colours.b2}30` });
  }
  if (centre) circle(pen, place(centre), 3 * size, { fill: colours.b1, stroke: SHADE });
  for (const [herder, facing, colour] of [[robot, robot_facing, colours.robot], [robot2, robot2_facing, colours.robot2]]) {
    if (!herder) continue;
    if (facing) {
      const [[x, y], [x1, y1]] = facing.map(place);
      const reach = (26 * size) / Math.hypot(x1 - x, y1 - y);
      shaded([[x, y], [x + reach * (x1 - x), y + reach * (y1 - y)]], colour);
    }
    circle(pen, place(herder), 10 * size, { stroke: SHADE, width: 4 * size });
    circle(pen, place(herder), 10 * size, { stroke: colour, width: 2.5 * size });
    circle(pen, place(herder), 2.5 * size, { fill: colour });
  }
}
