// The cameras' tiles, and the open alarms with their sound.

import { $, api, button, html, when } from "./common.js";
import { drawShape } from "./drawing.js";
import { Picture } from "./picture.js";
import { review } from "./review.js";

class Tile {
  constructor(name) {
    this.query = new URLSearchParams({ camera: name });
    this.picture = new Picture();
    this.state = html("span", { class: "state" });
    this.picture.node.append(this.state);
    const capture = async () => {
      const frame = await api(`captures?${this.query}`, "POST");
      await review(`Missed on ${name}`, frame.id, frame.detections, this.camera.classes);
    };
    const tools = [button("Capture a miss", capture), button("Draw", () => drawShape(this.camera))];
    this.node = html("article", { class: "camera" }, this.picture.node, html("div", { class: "bar" }, html("h2", {}, name), ...tools));
  }

  setState(state) {
    this.node.dataset.state = this.state.textContent = state;
  }

  async update(camera) {
    this.camera = camera;
    this.setState(camera.state);
    const wanted = JSON.stringify([camera.frames, camera.rules]);
    if (this.busy || this.shown === wanted || !camera.frames || $("#live").hidden || document.hidden) return;
    this.busy = true;
    try {
      const { image, size, detections } = await api(`frame?${this.query}`);
      this.picture.image.src = image;
      await this.picture.image.decode();
      this.picture.draw(size, () => [
        ...camera.rules.map((rule) => this.picture.shape(rule)),
        ...detections.map((found) => this.picture.box(found, camera.classes)),
      ]);
      this.shown = wanted;
    } catch {
      this.shown = undefined; // the next turn tries again
    }
    this.busy = false;
  }
}

let tiles = new Map();

export function showCameras(cameras) {
  if (cameras.map(({ name }) => name).join() !== [...tiles.keys()].join()) {
    tiles = new Map(cameras.map(({ name }) => [name, new Tile(name)]));
    $("#live").replaceChildren(...[...tiles.values()].map((tile) => tile.node));
  }
  for (const camera of cameras) tiles.get(camera.name).update(camera);
}

export const showUnknown = () => tiles.forEach((tile) => tile.setState("unknown"));

let shownAlarms;

export function showAlarms(alarms) {
  if (shownAlarms === JSON.stringify(alarms)) return; // a button that is replaced mid-press loses its click
  shownAlarms = JSON.stringify(alarms);
  const row = ({ id, camera, rule, reason, recorded, cleared, acknowledged }) =>
    html("div", { class: `alarm bar${acknowledged ? "" : " new"}` },
      html("span", { class: "grow" },
        html("b", {}, `${camera} · ${rule}: ${reason}`),
        html("small", {}, `Since ${when(recorded)}${cleared ? ". No longer seen, and held until acknowledged." : ""}`)),
      acknowledged ? html("span", { class: "tag" }, "acknowledged") : button("Acknowledge", () => api(`alarms/${id}/acknowledge`, "POST"), "primary"));
  $("#alarms").replaceChildren(...alarms.map(row));
}

const audio = new AudioContext();
let quietUntil = 0;
let muted = false;

function showSound() {
  // Browsers keep a page silent until it is first touched.
  $("#sound").textContent = muted ? "Sound off" : audio.state === "running" ? "Sound on" : "Tap for sound";
  $("#sound").setAttribute("aria-pressed", !muted);
}
audio.addEventListener("statechange", showSound);
addEventListener("click", ({ target }) => {
  if (target === $("#sound") && (muted || audio.state === "running")) muted = !muted;
  audio.resume();
  showSound();
});
showSound();

export function sound() {
  if (muted || audio.state !== "running" || audio.currentTime < quietUntil) return;
  const [tone, volume] = [new OscillatorNode(audio, { type: "square", frequency: 880 }), new GainNode(audio, { gain: 0.15 })];
  tone.frequency.setValueAtTime(660, audio.currentTime + 0.25);
  tone.connect(volume).connect(audio.destination);
  tone.start();
  tone.stop(audio.currentTime + 0.5);
  quietUntil = audio.currentTime + 0.9;
}
