// Stepping through a finished run. One request for a frame is out at a time, always for the newest wish.
import { $, Refusal, ask, clamp, nextPaint, say } from "./common.js";
import { Dashboard, showConnection } from "./dashboard.js";
import { Timeline } from "./timeline.js";

const seconds = () => performance.now() / 1000;

export class Player {
  playing = null; // while it plays: a time in the run, and when that was shown
  wishes = []; // frames still to fetch, as {time} or {step}
  fetched = [0, -1]; // the stretch of time that the plots have points for
  busy = false;

  constructor(setup) {
    this.setup = setup;
    const width = setup.end - setup.start < 2 * setup.window ? setup.end - setup.start || 1 : setup.window;
    this.dashboard = new Dashboard(setup, (now) => {
      const from = Math.max(Math.min(now - width / 2, setup.end - width), setup.start);
      return [from, from + width];
    });
    $("transport").hidden = false;
    this.timeline = new Timeline(setup, (time) => this.seek(time));
    new ResizeObserver(() => this.timeline.draw(this.dashboard.time)).observe($("timeline"));
    say($("note"), setup.note);
    this.connectControls();
    this.seek(setup.start);
    this.markFlags().catch((error) => this.complain(error));
  }

  connectControls() {
    const speeds = [0.1, 0.25, 0.5, 1, 2, 4, 16, 60];
    if (this.setup.interval > 1) speeds.push(600, 3600); // time-lapse
    $("speed").append(...speeds.map((speed) => new Option(`${speed}×`, speed, false, speed === 1)));
    $("speed").onchange = () => this.play(Boolean(this.playing));
    $("play").onclick = () => this.play(!this.playing);
    $("back").onclick = () => this.step(-1);
    $("forward").onclick = () => this.step(1);
    for (const plot of this.dashboard.plots) {
      plot.canvas.style.cursor = "pointer";
      plot.canvas.onclick = (event) => this.seek(plot.timeAt(event.offsetX));
    }
    const keys = {
      " ": $("play").onclick,
      ArrowLeft: $("back").onclick,
      ArrowRight: $("forward").onclick,
      Home: () => this.seek(this.setup.start),
      End: () => this.seek(this.setup.end),
    };
    document.onkeydown = (event) => {
      if (!keys[event.key] || event.target === $("speed") || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      if (!(event.repeat && this.busy)) keys[event.key]();
    };
  }

  play(on) {
    const { start, end } = this.setup;
    this.playing = on ? { time: this.dashboard.time < end ? this.dashboard.time : start, since: seconds() } : null;
    $("play").ariaLabel = on ? "Pause" : "Play";
    this.work();
  }

  seek(time) {
    time = clamp(time, this.setup.start, this.setup.end);
    this.wishes = [{ time }];
    if (this.playing) this.playing = { time, since: seconds() };
    this.work();
  }

  step(step) {
    this.wishes.push({ step });
    this.play(false);
  }

  async work() {
    if (this.busy) return;
    this.busy = true;
    try {
      while (this.wishes.length || this.playing) {
        const wish = this.wishes.shift() ?? this.due();
        if (wish) await this.show({ time: this.dashboard.time, ...wish });
        if (this.playing) await nextPaint();
      }
      showConnection("paused");
    } catch (error) {
      this.wishes = [];
      this.play(false);
      this.complain(error);
    }
    this.busy = false;
  }

  /** The frame that playing has reached, unless it is the one on show. */
  due() {
    const time = this.playing.time + (seconds() - this.playing.since) * $("speed").value;
    showConnection("playing");
    if (time >= this.setup.end) this.play(false);
    else if (Math.abs(time - this.dashboard.time) < this.setup.interval / 2) return null;
    return { time };
  }

  async show(wish) {
    const { dashboard, setup } = this;
    const moment = await ask("frame", { ...wish, width: dashboard.pictureWidth });
    if (moment.id !== setup.id) return location.reload();
    const [from, to] = dashboard.span(moment.values.time_s);
    if (from < this.fetched[0] || to > this.fetched[1]) {
      const wider = { from: from - setup.window / 4, to: to + setup.window / 4 };
      dashboard.points = await ask("points", wider);
      this.fetched = [wider.from, wider.to];
    }
    await dashboard.show(moment);
    this.timeline.draw(dashboard.time);
  }

  async markFlags() {
    for (let part = 0; part !== null; ) {
      const { marks, next } = await ask("flags", { part });
      this.timeline.add(marks);
      this.timeline.draw(this.dashboard.time);
      part = next;
    }
  }

  complain(error) {
    if (error instanceof Refusal) say($("note"), error.message);
    else showConnection("offline");
  }
}
