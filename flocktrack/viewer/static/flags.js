// The flags' colours, names and meanings.
import { $, colours, make } from "./common.js";

const COLOURS = {
  no_flock: colours.quiet,
  robot_touching: colours.robot,
  reference_switched: colours.first,
  implausible: colours.b2,
  damaged: colours.bad,
  at_image_edge: colours.b3,
  after_gap: colours.flock,
  camera_moved: colours.robot2,
  obscured: "#c9a27a",
  regrouped: "#5fd35f",
  learning_background: colours.b1,
  learning_model: colours.arena,
};
const explained = new Set();
const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : null); // people may type any word as a flag

export const flagColour = (flag) => own(COLOURS, flag) ?? colours.text;

function named(tag, flag, meanings) {
  const element = make(tag, { textContent: flag.replaceAll("_", " "), title: own(meanings, flag) ?? "" });
  element.style.setProperty("--colour", flagColour(flag));
  return element;
}

export function listFlags(list, flags, meanings) {
  list.replaceChildren(...flags.map((flag) => named("li", flag, meanings)));
}

/** A flag's meaning stays on the page, since the flag itself may last for only one frame. */
export function explainFlags(flags, meanings) {
  for (const flag of flags.filter((flag) => own(meanings, flag) && !explained.has(flag))) {
    explained.add(flag);
    $("meanings").append(named("dt", flag, meanings), make("dd", { textContent: meanings[flag] }));
  }
}
