// Following a run as it happens. The page asks for the next frame only when it has drawn the last.
import { $, ask, nextPaint, say, sleep } from "./common.js";
import { Dashboard, showConnection, showWarnings } from "./dashboard.js";
import { explainFlags } from "./flags.js";

const FASTEST = 1 / 30; // seconds between pictures
const SILENCE = 2; // seconds without an answer, after which all on the page is stale
const NO_FRAME = Number.MAX_SAFE_INTEGER;
const page = String(Math.random());
const chosenLayer = () => document.querySelector("[name=layer]:checked").value;

export async function watch(setup) {
  const dashboard = new Dashboard(setup, (now) => [Math.max(now - setup.window, 0), Math.max(now, setup.window)]);
  let [shownLayer, plotted, last] = [null, -1, null]; // `last` has each layer's final moment, once the run has ended
  $("layers").hidden = false;
  $("layers").onchange = () => {
    shownLayer = null;
    if (dashboard.moment) dashboard.show(last?.[chosenLayer()] ?? { ...dashboard.moment, picture: null });
  };
  for (;;) {
    const [turn, layer] = [sleep(FASTEST), chosenLayer()];
    // A hidden tab takes no pictures, but goes on asking without a timer, so that it hears how the run ends.
    const after = document.hidden ? NO_FRAME : layer === shownLayer ? dashboard.moment.values.frame : -1;
    const silence = setTimeout(() => last || showConnection("no answer"), 1000 * SILENCE);
    const news = await ask("live", { page, after, plotted, layer, width: dashboard.pictureWidth }).catch(() => null);
    clearTimeout(silence);
    if (news && news.id !== setup.id) return location.reload();
    if (news && !last) {
      last = news.layers;
      dashboard.modes = news.state.modes;
      if (news.moment) {
        const { time_s, frame } = news.moment.values;
        dashboard.points = dashboard.points.concat(news.points).filter((point) => point.time_s >= time_s - setup.window);
        plotted = Math.max(plotted, frame);
        if (last || layer === chosenLayer()) await dashboard.show(last?.[chosenLayer()] ?? news.moment);
        shownLayer = layer === chosenLayer() ? layer : null;
      }
      explainFlags(news.state.flags, setup.meanings); // also those of frames that this page skipped
      showState(news.state);
    } else if (!last) {
      showConnection("offline");
    }
    if (!news || last) await sleep(1);
    else if (!document.hidden) await Promise.all([turn, Promise.race([nextPaint(), sleep(0.3)])]);
  }
}

function showState({ connection, reason, warnings, rate, delay, dropped, learning }) {
  showConnection(connection);
  showWarnings(warnings);
  say($("note"), reason && `The run failed: ${reason}`);
  const figures = { rate: rate?.toFixed(1), delay: delay === null ? null : (1000 * delay).toFixed(0), dropped };
  for (const [id, figure] of Object.entries(figures)) {
    $(id).parentElement.hidden = figure == null;
    $(id).textContent = figure;
  }
  $("learning").hidden = learning === null || learning >= 1;
  $("learning").control.value = learning ?? 0;
}
