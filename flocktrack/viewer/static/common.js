// Asking the server, and drawing on a canvas.

export const $ = (id) => document.getElementById(id);
export const sleep = (seconds) => new Promise((wake) => setTimeout(wake, 1000 * seconds));
export const nextPaint = () => new Promise(requestAnimationFrame); // never comes while the tab is hidden
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const styles = getComputedStyle(document.documentElement);
const names = ["page", "card", "well", "line", "text", "quiet", "arena", "flock", "robot", "robot2", "first", "bad", "b1", "b2", "b3"];
export const colours = Object.fromEntries(names.map((name) => [name, styles.getPropertyValue(`--${name}`).trim()]));

/** The server understood, and says what is wrong. Any other failure means that it is out of reach. */
export class Refusal extends Error {}

export async function ask(name, query = {}, options = {}) {
  const address = `api/${name}?${new URLSearchParams(query)}`;
  const response = await fetch(address, { signal: AbortSignal.timeout(20000), ...options });
  if (response.status === 500) throw new Refusal("flocktrack could not do that. Its terminal says why.");
  const answer = await response.json();
  if (!response.ok) throw new Refusal(answer.error);
  return answer;
}

export async function decodePicture(base64) {
  const bytes = Uint8Array.fromBase64?.(base64) ?? Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));
}

export const post = (name, body) => ask(name, {}, { method: "POST", body: JSON.stringify(body), signal: null });

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** A function that starts `work`, or has it repeated if it is under way, so that only the newest wish is waited for. */
export function oneAtATime(work) {
  let [busy, wanted] = [false, false];
  return async () => {
    wanted = true;
    if (busy) return;
    for (busy = true; wanted; ) {
      wanted = false;
      await work(() => wanted);
    }
    busy = false;
  };
}

export function say(element, text) {
  element.hidden = !text;
  element.textContent = text ?? "";
}

/** A cleared canvas that is sharp on this screen, to be drawn on in CSS pixels. */
export function begin(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  Object.assign(pen, { font: "11px system-ui, sans-serif", lineJoin: "round", lineCap: "round" });
  return { pen, width, height };
}

/** A line through the points, broken wherever one is null. */
export function line(pen, points, { stroke, fill, width = 1, closed = false }) {
  pen.beginPath();
  points.forEach((point, i) => point && (points[i - 1] ? pen.lineTo(...point) : pen.moveTo(...point)));
  if (closed) pen.closePath();
  finish(pen, stroke, fill, width);
}

export function circle(pen, [x, y], radius, { stroke, fill, width = 1 }) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  finish(pen, stroke, fill, width);
}

export function label(pen, text, [x, y], { align = "center", colour = colours.quiet } = {}) {
  Object.assign(pen, { fillStyle: colour, textAlign: align, textBaseline: "middle" });
  pen.fillText(text, x, y);
}

function finish(pen, stroke, fill, width) {
  if (fill) Object.assign(pen, { fillStyle: fill }).fill();
  if (stroke) Object.assign(pen, { strokeStyle: stroke, lineWidth: width }).stroke();
}

/** The least of 1, 2, 5, 10, 20... (times any power of ten) that is at least `rough`. */
export function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => power * factor >= rough * 0.999);
}

export function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  const count = clamp(Math.floor(high / step) - first + 1, 0, 500);
  return Array.from({ length: count }, (_, i) => +((first + i) * step).toPrecision(12));
}

/** Round times, about `apart` seconds from each other. */
export function timeTicks(from, to, apart) {
  const onTheClock = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];
  const step = apart < 0.5 ? roundStep(apart) : (onTheClock.find((s) => s >= apart) ?? 3600 * roundStep(apart / 3600));
  const decimals = Math.max(0, -Math.floor(Math.log10(step)));
  return multiples(step, from, to).map((time) => [time, clock(time, decimals)]);
}

export function clock(time, decimals = 0) {
  const rounded = +time.toFixed(decimals);
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const seconds = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${seconds}` : `${minutes}:${seconds}`;
}
