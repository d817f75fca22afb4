// The alarm tone, and the button that mutes it.

import { $ } from "./common.js";
import { t } from "./language.js";

const audio = new AudioContext();
let quietUntil = 0;
let muted = false;

function showSound() {
  // Browsers keep a page silent until it is first touched.
  $("#sound").textContent = muted ? t`Sound off` : audio.state === "running" ? t`Sound on` : t`Tap for sound`;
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
