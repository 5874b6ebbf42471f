// Following a run as it happens. The page asks for the next frame only when it has drawn the last.
import { $, ask, nextPaint, sleep } from "./common.js";
import { Dashboard, showConnection } from "./dashboard.js";

const FASTEST = 1 / 30; // seconds between pictures

export async function watch(setup) {
  const dashboard = new Dashboard(setup, (now) => [Math.max(now - setup.window, 0), Math.max(now, setup.window)]);
  let ended = false;
  $("layers").hidden = false;
  for (;;) {
    const turn = sleep(FASTEST);
    const layer = document.querySelector("[name=layer]:checked").value;
    const after = dashboard.moment?.values.frame ?? -1;
    const news = await ask("live", { after, layer, width: dashboard.pictureWidth }).catch(() => null);
    if (news) {
      if (news.id !== setup.id) return location.reload();
      dashboard.modes = news.state.modes;
      if (news.moment) {
        const oldest = news.moment.values.time_s - setup.window;
        dashboard.points = dashboard.points.concat(news.points).filter((point) => point.time_s >= oldest);
        await dashboard.show(news.moment);
      }
      showState(news.state);
      ended = ["finished", "stopped"].includes(news.state.connection);
    } else if (!ended) {
      showConnection("offline");
    }
    await (news && !ended ? turn : sleep(1));
    await nextPaint();
  }
}

function showState({ connection, rate, delay, dropped, learning }) {
  showConnection(connection);
  const figures = { rate: rate.toFixed(1), delay: delay === null ? null : (1000 * delay).toFixed(0), dropped };
  for (const [id, figure] of Object.entries(figures)) {
    $(id).parentElement.hidden = figure === null;
    $(id).textContent = figure;
  }
  $("learning").hidden = learning === null || learning >= 1;
  $("learning").control.value = learning ?? 0;
}
