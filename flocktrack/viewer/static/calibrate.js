// The user's draft lives here; the server fits it, and says what to draw and what is wrong.
import { $, Refusal, ask, circle, colours, decodePicture, label, line, oneAtATime, post, say } from "./common.js";
import { drawBorders } from "./flock.js";
import { Lightbox } from "./lightbox.js";
import { Seeing } from "./seeing.js";

const LARGE_ERROR = 3; // pixels
const ARMS = [[-1, 0], [1, 0], [0, -1], [0, 1]]; // of a cross that leaves its middle in view
const OFFLINE = "The command is no longer running. Start it again on the same source, and this page will carry on.";
const NOTHING = { arena: { points: [], round: true }, ignore: [], herders: [], still: [], gap: {}, height: {} };

let setup = await ask("setup");
let [draft, found, stored, tool] = [null, {}, structuredClone(NOTHING), "marks"];
let drawing = false; // whether the last ignored place is still being drawn

const explain = (error) => (error instanceof Refusal ? error.message : OFFLINE);
const nameOf = (mark, i) => mark.name ?? i + 1;
const pair = (point) => `(${point.map((value) => +value.toFixed(2)).join(", ")})`;
const draftKey = () => `draft ${setup.version} ${setup.draft.source}`;
/** Which part of the draft a click goes to. */
const target = () => (tool === "check" ? document.querySelector("[name=pointer]:checked").value : tool);
/** A part is as the config has it until the user touches it. */
const part = (name) => draft.parts[name] ?? stored[name];
const touch = (name) => (draft.parts[name] ??= stored[name]);

const lightbox = new Lightbox($("picture"), await decodePicture(await ask("picture")), {
  points,
  add,
  tap,
  moved,
  drawGround,
  drawPoints,
});

function points() {
  const name = target();
  if (name === "marks") return draft.marks.map((mark) => mark.image);
  if (setup.locked[name]) return [];
  return name === "arena" ? part(name).points : name === "ignore" ? part(name).flatMap((area) => area.points) : part(name);
}

function add(point, pointerType) {
  const name = target();
  if (setup.locked[name]) return;
  if (name === "marks") {
    draft.marks.push({ image: point, world: ["", ""] });
    listMarks();
    if (pointerType === "mouse") $("marks").lastElementChild.querySelector("input").focus();
  } else if (name === "ignore") {
    const areas = touch(name);
    if (!areas.length || !drawing) areas.push({ points: [], round: false });
    areas.at(-1).points.push(point);
    drawing = true;
  } else if (name === "arena") {
    touch(name).points.push(point);
  } else if (name === "herders" && seeing.number) {
    return seeing.turnTo(0);
  } else {
    touch(name).push(point);
  }
  edit();
}

function tap(point) {
  const name = target();
  if (name === "still" || name === "herders") edit(() => (draft.parts[name] = part(name).filter((each) => each !== point)));
}

function moved() {
  if (tool !== "marks") touch(target());
  edit();
}

function drawGround(pen, place) {
  if (tool !== "check") for (const points of found.grid ?? []) line(pen, points.map(place), { stroke: `${colours.b1}b0` });
  drawBorders(pen, { arena: found.rim, ignored: found.ignored }, place);
  if (tool === "check") seeing.draw(pen, place);
}

function drawPoints(pen, place) {
  if (!draft) return;
  const dots = (spots, fill) => spots.forEach((spot) => circle(pen, place(spot), 5, { fill, stroke: "#000" }));
  if (tool === "arena") dots(part("arena").points, colours.arena);
  if (tool === "check") {
    if (target() === "ignore") dots(points(), colours.bad);
    if (!seeing.number) dots(part("herders"), colours.robot);
    return dots(part("still"), colours.text);
  }
  pen.font = "bold 13px system-ui, sans-serif";
  const write = (text, [x, y], colour) => {
    Object.assign(pen, { shadowColor: "#000", shadowBlur: 4 });
    label(pen, text, [x + 8, y < 20 ? y + 14 : y - 12], { align: "left", colour });
    pen.shadowBlur = 0;
  };
  draft.marks.forEach((mark, i) => {
    const [x, y] = place(mark.image);
    const colour = isWrong(i) ? colours.bad : colours.first;
    const sights = ARMS.flatMap(([u, v]) => [[x + 3 * u, y + 3 * v], [x + 11 * u, y + 11 * v], null]);
    line(pen, sights, { stroke: "#000", width: 4 });
    line(pen, sights, { stroke: colour, width: 2 });
    write(nameOf(mark, i), [x, y], colour);
  });
  if (tool === "marks" && found.doubt?.another) {
    circle(pen, place(found.doubt.another), 12, { stroke: colours.b2, width: 2 });
    write(" another here", place(found.doubt.another), colours.b2);
  }
}

function isWrong(i) {
  return found.doubt?.wrong ? found.doubt.marks.includes(i) : found.errors?.[i]?.[0] > LARGE_ERROR;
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

/** Every edit is kept in the browser, so that a reload loses nothing. */
function edit(change) {
  change?.();
  localStorage.setItem(draftKey(), JSON.stringify(draft));
  $("discard").disabled = false;
  say($("saved"));
  refresh();
}

function refresh() {
  document.body.classList.add("looking");
  lightbox.draw();
  check();
}

function begin(unsaved) {
  if (!unsaved) localStorage.removeItem(draftKey());
  [draft, drawing] = [JSON.parse(unsaved ?? JSON.stringify(setup.draft)), false];
  $("discard").disabled = !unsaved;
  $("unit").value = draft.unit;
  listMarks();
  refresh();
}

const check = oneAtATime(async (outdated) => {
  const answer = await post("check", draft).catch((error) => ({ problem: explain(error) }));
  if (outdated()) return;
  found = answer;
  stored = found.parts ?? stored;
  if (found.problem === OFFLINE) setTimeout(check, 2000);
  showFindings();
  if (tool === "check") see();
});

const see = oneAtATime(async (outdated) => {
  let trouble = "Nothing to show until the problem below is mended.";
  const seen = found.problem ? null : await post("see", draft).catch((error) => void (trouble = explain(error)));
  seeing.show(seen, trouble);
  if (!outdated()) document.body.classList.remove("looking");
  showLengths();
});

function showFindings() {
  const { errors, doubt, step, arena, problem, notes } = found;
  $("marks").querySelectorAll(".error").forEach((cell, i) => {
    const [pixels, length] = errors?.[i] ?? [];
    const unchecked = Boolean(doubt && !doubt.wrong && doubt.marks.includes(i) && !isWrong(i));
    cell.textContent = unchecked ? "unchecked" : pixels == null ? "–" : `${pixels.toFixed(1)} px\n${length?.toFixed(3)} ${draft.unit}`;
    cell.classList.toggle("large", isWrong(i));
    cell.classList.toggle("unchecked", unchecked);
  });
  say($("doubt"), doubt && !doubt.wrong ? doubt.words : draft.marks.length ? null : setup.note);
  say($("grid-step"), step && `Grid: ${+step.toPrecision(3)} ${found.unit}`);
  const round = arena?.centre && `Centre ${pair(arena.centre)}, radius ${+arena.radius.toFixed(2)} ${found.unit}`;
  say($("arena-found"), arena && (round ?? `${arena.polygon.length} corners`));
  $(part("arena").round ? "round" : "cornered").checked = true;
  say($("notes"), notes?.join(" "));
  say($("problem"), problem && problem[0].toUpperCase() + problem.slice(1));
  $("save").disabled = Boolean(problem);
  showTool();
  showLengths();
}

function showTool() {
  const name = target();
  for (const panel of document.querySelectorAll("[data-tool]")) panel.hidden = panel.dataset.tool !== tool;
  for (const each of document.querySelectorAll("[data-pointer]")) each.hidden = each.dataset.pointer !== name;
  $("grid-step").style.visibility = tool === "check" ? "hidden" : "";
  $("film").hidden = tool !== "check";
  say($("locked"), setup.locked[name]);
  for (const id of ["undo-arena", "clear-arena", "round", "cornered", "undo-pointed", "clear-pointed"]) {
    $(id).disabled = Boolean(setup.locked[name]);
  }
  if (tool === "check") $("pointed").textContent = `${part(name).length || "None"} pointed out`;
  lightbox.draw();
}

/** An empty box shows what was measured instead. A length that was typed in another unit is shown converted. */
function showLengths() {
  for (const unit of document.querySelectorAll(".unit")) unit.textContent = found.unit ?? "";
  for (const name of ["gap", "height"]) {
    const [box, measured] = [$(name), seeing.seen?.[name]];
    if (box !== document.activeElement) box.value = (found.problem ? part(name) : stored[name]).text ?? "";
    box.placeholder = measured ? `auto: ${+measured.toPrecision(3)}` : "auto";
    box.disabled = Boolean(setup.locked[name]) || !found.unit || (name === "height" && !found.calibrated);
    box.title = setup.locked[name] ?? "";
  }
  $("gap-slider").disabled = $("gap").disabled;
  if ($("gap-slider") !== document.activeElement && seeing.seen?.gap) $("gap-slider").value = Math.log10(seeing.seen.gap / across());
}

const across = () => found.scale * lightbox.bitmap.width;
const type = (name) => edit(() => (draft.parts[name] = { text: $(name).value, unit: found.unit, scale: found.scale }));

const seeing = new Seeing(setup.times, lightbox);

$("tools").onchange = $("pointers").onchange = () => {
  tool = document.querySelector("[name=tool]:checked").value;
  drawing = false;
  if (tool !== "check" || target() === "herders") seeing.turnTo(0);
  showTool();
  if (tool === "check" && document.body.classList.contains("looking")) check();
};
$("save").onclick = async () => {
  try {
    const saved = await post("save", draft);
    localStorage.removeItem(draftKey());
    setup = saved;
    begin();
    say($("saved"), `${saved.message} ${tool === "check" ? "You can close this page." : "Step 3 shows what flocktrack sees."}`);
  } catch (error) {
    say($("problem"), explain(error));
  }
};
$("discard").onclick = () => confirm("Discard all that is not saved?") && begin();
$("unit").oninput = () => edit(() => (draft.unit = $("unit").value));
$("round").onchange = $("cornered").onchange = () => edit(() => (touch("arena").round = $("round").checked));
$("undo-arena").onclick = () => edit(() => touch("arena").points.pop());
$("clear-arena").onclick = () => edit(() => (touch("arena").points = []));
$("another-place").onclick = () => (drawing = false);
$("undo-pointed").onclick = () => edit(() => (touch(target()).pop(), (drawing = false)));
$("clear-pointed").onclick = () => edit(() => (draft.parts[target()] = []));
$("gap").oninput = () => type("gap");
$("height").oninput = () => type("height");
$("gap-slider").oninput = () => {
  $("gap").value = +(across() * 10 ** $("gap-slider").value).toPrecision(2);
  type("gap");
};
$("zoom-in").onclick = () => lightbox.zoom(2);
$("zoom-out").onclick = () => lightbox.zoom(0.5);
$("zoom-fit").onclick = () => lightbox.fit();

$("name").textContent = `Setting up ${setup.draft.source}`;
begin(localStorage.getItem(draftKey()));
