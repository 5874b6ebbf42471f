// Stepping through a finished run. One request for a frame is out at a time, always for the newest wish.
import { $, Refusal, ask, clamp, nextPaint, say } from "./common.js";
import { Dashboard, showConnection, showWarnings } from "./dashboard.js";
import { Review } from "./review.js";
import { Timeline } from "./timeline.js";

const LONGEST_WAIT = 0.5; // seconds for which a gap is played
const seconds = () => performance.now() / 1000;

export class Player {
  playing = null; // while it plays: a time in the run, and when that was shown
  wishes = []; // frames still to fetch, as {time}, {frame} or {step}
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
    this.timeline = new Timeline(setup, (wish) => this.go(wish));
    this.review = new Review(this);
    say($("note"), setup.note);
    showWarnings(setup.warnings);
    this.connectControls();
    this.connectKeys();
    const frame = location.hash.match(/^#frame=(\d+)$/)?.[1];
    this.go(frame ? { frame: +frame } : { time: setup.start });
    this.review.search().catch((error) => this.complain(error));
  }

  /** If the file has been tracked again, the page starts afresh, and the answer never comes. */
  async ask(name, query = {}) {
    const answer = await ask(name, { ...query, run: this.setup.id });
    return answer.outdated ? new Promise(() => location.reload()) : answer;
  }

  connectControls() {
    const speeds = [0.1, 0.25, 0.5, 1, 2, 4, 16, 60];
    if (this.setup.interval > 1) speeds.push(600, 3600); // time-lapse
    $("speed").append(...speeds.map((speed) => new Option(`${speed}×`, speed, false, speed === 1)));
    $("speed").onchange = () => this.play(Boolean(this.playing));
    $("play").onclick = () => this.play(!this.playing);
    $("back").onclick = () => this.step(-1);
    $("forward").onclick = () => this.step(1);
    $("goto").onkeydown = (event) => {
      if (event.key !== "Enter") return;
      const parts = $("goto").value.replace(",", ".").split(":");
      const time = parts.reduce((sum, part) => 60 * sum + (part.trim() ? +part : NaN), 0);
      $("goto").setCustomValidity(Number.isFinite(time) ? "" : "Type seconds, m:ss or h:mm:ss.");
      if (!$("goto").reportValidity()) return;
      $("goto").value = "";
      $("timeline").focus({ preventScroll: true });
      this.go({ time });
    };
    for (const plot of this.dashboard.plots) {
      plot.canvas.style.cursor = "pointer";
      plot.canvas.onclick = (event) => this.go({ time: plot.timeAt(event.offsetX) });
    }
  }

  connectKeys() {
    const { start, end, interval } = this.setup;
    const leap = (time) => this.go({ time: (this.wishes.at(-1)?.time ?? this.asked ?? this.dashboard.time) + time });
    const arrow = (by) => (event) => (event.shiftKey ? leap(by * Math.max(1, 10 * interval)) : this.step(by));
    const press = (id) => () => $(id).click();
    const keys = {
      " ": press("play"),
      arrowleft: arrow(-1),
      arrowright: arrow(1),
      pageup: () => leap(-Math.max(10, 100 * interval)),
      pagedown: () => leap(Math.max(10, 100 * interval)),
      home: () => this.go({ time: start }),
      end: () => this.go({ time: end }),
      n: press("next"),
      p: press("previous"),
      i: press("from"),
      o: press("to"),
      x: () => $("reason").select(),
      g: () => $("goto").focus(),
    };
    for (let tenth = 0; tenth < 10; tenth++) keys[tenth] = () => this.go({ time: start + ((end - start) * tenth) / 10 });
    document.onkeydown = (event) => {
      if (event.target.type === "text") return void (event.key === "Escape" && event.target.blur());
      const act = keys[event.key.toLowerCase()];
      if (!act || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      if (!(event.repeat && this.busy)) act(event);
    };
  }

  play(on) {
    const { start, end } = this.setup;
    this.playing = on ? { time: this.dashboard.time < end ? this.dashboard.time : start, since: seconds() } : null;
    $("play").ariaLabel = on ? "Pause" : "Play";
    this.work();
  }

  go(wish) {
    this.wishes = ["time" in wish ? { time: clamp(wish.time, this.setup.start, this.setup.end) } : wish];
    this.work();
  }

  pauseAt(wish) {
    this.wishes = [wish];
    this.play(false);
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
        const asked = this.wishes.shift();
        const wish = asked ?? this.due();
        this.asked = asked?.time;
        if (wish) await this.show(wish.step ? { ...wish, frame: this.dashboard.moment?.values.frame ?? 0 } : wish);
        this.asked = null;
        if (asked && this.playing) this.playing = { time: this.dashboard.time, since: seconds() };
        if (this.playing) await nextPaint();
      }
      showConnection("paused");
      this.remember();
    } catch (error) {
      this.wishes = [];
      this.play(false);
      this.complain(error);
    }
    this.busy = false;
  }

  /** The frame that playing has reached, unless it is the one on show. */
  due() {
    const { time: shown, moment } = this.dashboard;
    const speed = $("speed").value;
    let time = this.playing.time + (seconds() - this.playing.since) * speed;
    showConnection("playing");
    if (time < moment.next && time - shown > Math.max(LONGEST_WAIT * speed, 1.5 * this.setup.interval)) {
      this.playing = { time: (time = moment.next), since: seconds() };
    }
    if (time >= this.setup.end) this.play(false);
    else if (time >= shown && time < moment.next - this.setup.interval / 2) return null;
    return { time };
  }

  async show(wish) {
    const { dashboard, setup } = this;
    const moment = await this.ask("frame", { ...wish, width: dashboard.pictureWidth });
    const [from, to] = dashboard.span(moment.values.time_s);
    if (from < this.fetched[0] || to > this.fetched[1]) {
      const wider = { from: from - setup.window / 4, to: to + setup.window / 4 };
      dashboard.points = await this.ask("points", wider);
      this.fetched = [wider.from, wider.to];
    }
    await dashboard.show(moment);
    this.timeline.draw(dashboard.time);
    if (seconds() - (this.remembered ?? 0) > 1) this.remember(); // browsers refuse more than a few a second
  }

  /** The place goes into the link, which a reload, a bookmark or a colleague then opens at. */
  remember() {
    this.remembered = seconds();
    history.replaceState(null, "", `#frame=${this.dashboard.moment.values.frame}`);
  }

  complain(error) {
    if (error instanceof Refusal) say($("note"), error.message);
    else showConnection("offline");
  }
}
