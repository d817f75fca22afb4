// What is known of one event: its facts, its snapshot with the boxes, and its clip.

import { api, button, Failure, html, when } from "./common.js";
import { Picture } from "./picture.js";

export const titleOf = ({ camera, rule, reason }) => `${camera} · ${rule}: ${reason}`;

export function facts({ recorded, time, lasted, position, type }) {
  return [
    when(recorded),
    time < 1e9 && `${time.toFixed(1)} s into the file`,
    type === "end" && "ended",
    lasted != null && `lasted ${lasted.toFixed(1)} s`,
    position != null && `position ${JSON.stringify(position)}`,
  ].filter(Boolean).join(" · ");
}

const LONGEST_WAIT = 120; // seconds after its event by which a clip has been written

// Waits for a clip that is still being recorded, for as long as its dialog is open.
async function play(clip, { id }, control) {
  try {
    while (clip.isConnected) {
      const { clip: ready, age } = await api(`events/${id}`);
      if (ready) break;
      if (age > LONGEST_WAIT) throw new Failure("No clip is stored for this event.");
      control.textContent = "Waiting for the clip…";
      await new Promise((resolve) => setTimeout(resolve, 700));
    }
  } finally {
    control.textContent = "Play the clip";
  }
  if (!clip.isConnected) return;
  clip.src = `api/media/${id}.mp4`;
  await clip.play().catch(() => Promise.reject(new Failure("The clip cannot be played.")));
}

// Returns a dialog's content, with `controls` beside the clip's button.
export function evidence(event, classes, ...controls) {
  const about = html("p", { class: "dim" }, facts(event));
  const none = html("p", {}, "No picture is stored for this event.");
  if (event.snapshot === false) return [about, none, html("div", { class: "bar" }, ...controls)];

  const picture = new Picture(`api/media/${event.id}.jpg`);
  const clip = html("video", { controls: "", playsinline: "", hidden: "" });
  const swap = button("Play the clip", async () => {
    const playing = clip.hidden;
    if (playing) await play(clip, event, swap);
    else clip.pause();
    [clip.hidden, picture.frame.hidden] = [!playing, playing];
    swap.textContent = playing ? "Show the snapshot" : "Play the clip";
  });
  picture.node.append(clip);
  picture.image.addEventListener("error", () => picture.node.replaceWith(none));
  if (event.size) picture.draw(event.size, () => event.detections.map((found) => picture.box(found, classes)));
  return [about, picture.node, html("div", { class: "bar" }, swap, html("span", { class: "gap" }), ...controls)];
}
