// All that a live run and a replay show alike.
import { $, clock, colours, decodePicture, make, say } from "./common.js";
import { drawMap, drawPicture } from "./flock.js";
import { Plot } from "./plot.js";
import { explainFlags, listFlags } from "./flags.js";

const figure = (value) => (Math.abs(value) >= 100 ? value.toFixed(0) : value.toPrecision(3));

export function showConnection(state) {
  if ($("connection").dataset.state !== state) $("connection").textContent = $("connection").dataset.state = state;
  $("connection").classList.toggle("bad", ["reconnecting", "no answer", "offline", "failed"].includes(state));
}

export function showWarnings(warnings) {
  if ($("warnings").textContent === warnings.join("")) return;
  $("warnings").replaceChildren(...warnings.map((textContent) => make("li", { className: "notice", textContent })));
  say($("warned"), warnings.length ? `${warnings.length} warning${warnings.length > 1 ? "s" : ""}` : null);
}

export class Dashboard {
  moment = null;
  bitmap = null;
  points = []; // for the plots and trails, in order of time
  plots = [
    new Plot($("shape-plot"), { b3: colours.b3, b2: colours.b2, b1: colours.b1 }, true),
    new Plot($("area-plot"), { flock_area: colours.flock }),
    new Plot($("speed-plot"), { flock_speed: colours.flock }),
  ];

  /** `span` gives the stretch of time to plot when a given time is shown. */
  constructor(setup, span) {
    Object.assign(this, { setup, span, modes: setup.modes ?? {} });
    $("name").textContent = setup.name;
    document.title = `${setup.name} · flocktrack`;
    $("camera").style.setProperty("--picture-shape", setup.size.join(" / "));
    new ResizeObserver(() => this.draw()).observe($("picture"));
  }

  get time() {
    return this.moment?.values.time_s ?? this.setup.start ?? 0;
  }

  /** How many pixels across are worth fetching. */
  get pictureWidth() {
    return Math.round($("picture").clientWidth * Math.min(devicePixelRatio, 2) * 0.75);
  }

  /** The picture and its overlay change together, once the picture is ready. */
  async show(moment) {
    const bitmap = moment.picture && (await decodePicture(moment.picture));
    this.bitmap?.close();
    Object.assign(this, { moment, bitmap });
    this.draw();
    this.write();
  }

  draw() {
    drawPicture($("picture"), this.setup, this.moment, this.bitmap);
    drawMap($("map"), this.setup, this.moment, this.points);
    for (const plot of this.plots) plot.draw(this.points, this.span(this.time), this.time);
  }

  write() {
    const { values, flags } = this.moment;
    const { unit } = this.setup;
    const put = (id, column, text) => ($(id).textContent = values[column] === null ? "–" : text(values[column]));
    $("clock").textContent = `${clock(values.time_s, 2)} · frame ${values.frame}`;
    put("animals", "animals", String);
    put("groups", "groups", String);
    put("heading", "flock_heading", (radians) => `${Math.round((radians * 180) / Math.PI)}°`);
    put("distance", "robot_distance", (length) => `${figure(length)} ${unit}`);
    put("area", "flock_area", (area) => `${figure(area)} ${unit}²`);
    put("pace", "flock_speed", (speed) => `${speed.toFixed(speed < 10 ? 2 : 0)} ${unit}/s`);
    for (const b of ["b1", "b2", "b3"]) {
      const mode = this.modes[b];
      put(b, b, (value) => `${b} ${mode ? `${mode.name} ` : ""}${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`);
      $(b).title = mode?.words ?? "";
    }
    listFlags($("flags"), flags, this.setup.meanings);
    explainFlags(flags, this.setup.meanings);
  }
}
