import { ask, sleep } from "./common.js";
import { showConnection } from "./dashboard.js";
import { watch } from "./live.js";
import { Player } from "./replay.js";

let setup;
while (!(setup = await ask("setup").catch(() => showConnection("offline")))) await sleep(0.2);
if (setup.mode === "live") watch(setup);
else new Player(setup);
