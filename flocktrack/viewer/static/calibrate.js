// The user's draft lives here; the server fits it, and says what to draw and what is wrong.
import { $, Refusal, ask, circle, colours, decodePicture, label, line, say } from "./common.js";
import { Lightbox } from "./lightbox.js";

const LARGE_ERROR = 3; // pixels
const ARMS = [[-1, 0], [1, 0], [0, -1], [0, 1]]; // of a cross that leaves its middle in view
const OFFLINE = "The command is no longer running. Start it again on the same source, and this page will carry on.";

const setup = await ask("setup");
const draft = {
  source: setup.source,
  marks: setup.marks.map((mark) => ({ ...mark, world: mark.world.map(String) })),
  unit: setup.unit,
  arena: [],
  round: true,
  robot: null,
};
let [tool, found, edits, checking, unsaved] = ["marks", {}, 0, false, false];

const send = (name) => ask(name, {}, { method: "POST", body: JSON.stringify(draft) });
const explain = (error) => (error instanceof Refusal ? error.message : OFFLINE);
const nameOf = (mark, i) => mark.name ?? i + 1;
const pair = (point) => `(${point.map((value) => +value.toFixed(2)).join(", ")})`;

const lightbox = new Lightbox($("picture"), await decodePicture(setup.picture), {
  points,
  add,
  moved: edit,
  drawGround,
  drawPoints,
});

function points() {
  if (tool === "marks") return draft.marks.map((mark) => mark.image);
  return tool === "arena" ? draft.arena : [draft.robot].filter(Boolean);
}

function add(point, pointerType) {
  if (setup.locked[tool]) return;
  if (tool === "arena") draft.arena.push(point);
  if (tool === "robot") draft.robot = point;
  if (tool === "marks") {
    draft.marks.push({ image: point, world: ["", ""] });
    listMarks();
    if (pointerType === "mouse") $("marks").lastElementChild.querySelector("input").focus();
  }
  edit();
}

function drawGround(pen, place) {
  for (const points of found.grid ?? []) line(pen, points.map(place), { stroke: `${colours.b1}b0` });
  if (found.rim) line(pen, found.rim.map(place), { stroke: colours.flock, width: 2 });
}

function drawPoints(pen, place) {
  for (const point of draft.arena) circle(pen, place(point), 5, { fill: colours.flock, stroke: "#000" });
  if (draft.robot) circle(pen, place(draft.robot), 10, { stroke: colours.robot, width: 3 });
  pen.font = "bold 13px system-ui, sans-serif";
  draft.marks.forEach((mark, i) => {
    const [x, y] = place(mark.image);
    const colour = found.errors?.[i]?.[0] > LARGE_ERROR ? colours.bad : colours.first;
    const sights = ARMS.flatMap(([u, v]) => [[x + 3 * u, y + 3 * v], [x + 11 * u, y + 11 * v], null]);
    line(pen, sights, { stroke: "#000", width: 4 });
    line(pen, sights, { stroke: colour, width: 2 });
    Object.assign(pen, { shadowColor: "#000", shadowBlur: 4 });
    label(pen, nameOf(mark, i), [x + 8, y < 20 ? y + 14 : y - 12], { align: "left", colour });
    pen.shadowBlur = 0;
  });
}

function listMarks() {
  const rows = draft.marks.map((mark, i) => {
    const row = $("mark-row").content.firstElementChild.cloneNode(true);
    row.cells[0].textContent = nameOf(mark, i);
    row.querySelectorAll("input").forEach((input, axis) => {
      input.value = mark.world[axis];
      input.oninput = () => edit(() => (mark.world[axis] = input.value));
    });
    row.querySelector("button").onclick = () => {
      draft.marks.splice(i, 1);
      listMarks();
      edit();
    };
    return row;
  });
  $("marks").replaceChildren(...rows);
}

function edit(change) {
  change?.();
  edits += 1;
  unsaved = true;
  say($("saved"));
  lightbox.draw();
  check();
}

/** One check is out at a time, and is repeated if the draft has changed meanwhile. */
async function check() {
  if (checking) return;
  checking = true;
  for (let checked; checked !== edits; ) {
    checked = edits;
    found = await send("check").catch((error) => ({ problem: explain(error), offline: true }));
  }
  checking = false;
  if (found.offline) setTimeout(check, 2000);
  showFindings();
}

function showFindings() {
  const { errors, step, arena, robot, problem } = found;
  const checkable = draft.marks.length > 4;
  $("marks").querySelectorAll(".error").forEach((cell, i) => {
    const [pixels, length] = (checkable && errors?.[i]) || [];
    cell.textContent = pixels == null ? "–" : `${pixels.toFixed(1)} px\n${length?.toFixed(3)} ${draft.unit}`;
    cell.classList.toggle("large", pixels > LARGE_ERROR);
  });
  $("four").hidden = draft.marks.length !== 4;
  say($("grid-step"), step && `Grid: ${+step.toPrecision(3)} ${draft.unit}`);
  const round = arena?.centre && `Centre ${pair(arena.centre)}, radius ${+arena.radius.toFixed(2)} ${draft.unit}`;
  say($("arena-found"), arena && (round ?? `${arena.polygon.length} corners`));
  say($("robot-found"), robot && `It starts at ${pair(robot)}`);
  say($("problem"), draft.marks.length && problem ? problem[0].toUpperCase() + problem.slice(1) : null);
  $("save").disabled = Boolean(problem);
  lightbox.draw();
}

$("tools").onchange = (event) => {
  tool = event.target.value;
  for (const panel of document.querySelectorAll("[data-tool]")) panel.hidden = panel.dataset.tool !== tool;
  say($("locked"), setup.locked[tool]);
};
$("save").onclick = async () => {
  try {
    say($("saved"), `${(await send("save")).message} You can close this page.`);
    unsaved = false;
  } catch (error) {
    say($("problem"), explain(error));
  }
};
$("unit").oninput = () => edit(() => (draft.unit = $("unit").value));
$("round").onchange = $("cornered").onchange = () => edit(() => (draft.round = $("round").checked));
$("undo-arena").onclick = () => edit(() => draft.arena.pop());
$("clear-arena").onclick = () => edit(() => (draft.arena = []));
$("clear-robot").onclick = () => edit(() => (draft.robot = null));
$("zoom-in").onclick = () => lightbox.zoom(2);
$("zoom-out").onclick = () => lightbox.zoom(0.5);
$("zoom-fit").onclick = () => lightbox.fit();
window.onbeforeunload = (event) => void (unsaved && event.preventDefault());

$("name").textContent = `Calibrating ${setup.source}`;
$("unit").value = draft.unit;
listMarks();
check();
