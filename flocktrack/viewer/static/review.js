// The list of suspect stretches, and excluding a stretch.
import { $, Refusal, clock, make, post, say } from "./common.js";

export class Review {
  suspects = [];
  excluded = [];
  current = -1; // among the suspects
  chosen = null; // the stretch that Exclude would take, with the same keys as a suspect

  constructor(player) {
    this.player = player;
    $("review").hidden = false;
    $("next").onclick = () => this.move(1);
    $("previous").onclick = () => this.move(-1);
    $("from").onclick = () => this.bound("first_frame", "start_s");
    $("to").onclick = () => this.bound("last_frame", "end_s");
    $("exclude").onsubmit = (event) => {
      event.preventDefault();
      if (this.chosen) this.exclude();
    };
    this.choose(null);
  }

  async search() {
    this.excluded = await this.player.ask("excluded");
    this.list();
    for (let found; !found?.suspects; ) {
      found = await this.player.ask("review");
      this.player.timeline.show(found.lanes);
      this.suspects = found.suspects ?? [];
      $("searched").textContent = `searching, ${Math.floor(100 * found.share)}%`;
    }
    $("searched").textContent = this.suspects.length ? `${this.suspects.length}, worst first` : "none";
    this.list();
  }

  isStruck = ({ first_frame, last_frame }) =>
    this.excluded.some(({ stretch }) => stretch.first_frame <= first_frame && last_frame <= stretch.last_frame);

  /** To the next or previous one that is not excluded, and round again from the end. */
  move(by) {
    const count = this.suspects.length;
    const from = this.current < 0 && by < 0 ? 0 : this.current;
    const order = this.suspects.map((_, i) => (from + by * (i + 1) + count) % count);
    const next = order.find((i) => !this.isStruck(this.suspects[i]));
    if (next !== undefined) this.visit(next);
  }

  visit(number) {
    const suspect = this.suspects[(this.current = number)];
    this.player.pauseAt({ frame: suspect.worst_frame });
    this.choose({ ...suspect });
    $("reason").value = suspect.causes.join(", ");
    this.list();
    const [list, item] = [$("suspects"), $("suspects").children[number]];
    list.scrollTop = item.offsetTop - list.firstElementChild.offsetTop - list.clientHeight / 2;
  }

  /** Put one end of the stretch at the frame on show. The other end gives way if it must. */
  bound(frameKey, timeKey) {
    const { frame, time_s } = this.player.dashboard.moment.values;
    const here = { first_frame: frame, last_frame: frame, start_s: time_s, end_s: time_s };
    const stretch = { ...(this.chosen ?? here), [frameKey]: frame, [timeKey]: time_s };
    this.choose(stretch.first_frame <= stretch.last_frame ? stretch : here);
  }

  choose(stretch) {
    this.chosen = this.player.timeline.chosen = stretch;
    $("chosen").textContent = stretch ? span(stretch) : "Choose a stretch to exclude";
    $("strike").disabled = !stretch;
    this.player.timeline.draw();
  }

  async exclude() {
    const { first_frame, last_frame } = this.chosen;
    if (!(await this.change({ stretch: { first_frame, last_frame, reason: $("reason").value.trim() } }))) return;
    $("reason").value = "";
    $("timeline").focus({ preventScroll: true }); // so that the keys work again
    this.choose(null);
  }

  async change(change) {
    try {
      this.excluded = await post("exclude", { run: this.player.setup.id, ...change });
    } catch (error) {
      return say($("refused"), error instanceof Refusal ? error.message : "Not saved: replay is no longer running.");
    }
    say($("refused"));
    this.list();
    return true;
  }

  list() {
    const entry = (stretch, text, onclick, more = {}) =>
      make("button", { className: "stretch", onclick, ...more }, make("time", {}, span(stretch)), text);
    const suspects = this.suspects.map((each, i) => {
      const more = { ariaCurrent: i === this.current, className: this.isStruck(each) ? "stretch struck" : "stretch" };
      return make("li", {}, entry(each, each.causes.join(", "), () => this.visit(i), more));
    });
    const excluded = this.excluded.map(({ stretch, ...times }) => {
      const undo = make("button", { onclick: () => this.change({ stretch, undo: true }) }, "Undo");
      return make("li", {}, entry(times, stretch.reason, () => this.player.pauseAt({ frame: stretch.first_frame })), undo);
    });
    $("suspects").replaceChildren(...suspects);
    $("excluded").replaceChildren(...excluded);
    this.player.timeline.excluded = this.excluded;
    this.player.timeline.draw();
  }
}

const span = ({ start_s, end_s }) => clock(start_s, 2) + (end_s > start_s ? ` – ${clock(end_s, 2)}` : "");
