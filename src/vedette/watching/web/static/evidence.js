// What is known of one event: its facts, its snapshot with the boxes, and its clip.

import { button, Failure, html, when } from "./common.js";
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

// Returns a dialog's content, with `controls` beside the clip's button.
export function evidence(event, classes, ...controls) {
  const about = html("p", { class: "dim" }, facts(event));
  const none = html("p", {}, "No picture is stored for this event.");
  if (event.snapshot === false) return [about, none];

  const picture = new Picture(`api/media/${event.id}.jpg`);
  const clip = html("video", { controls: "", playsinline: "", hidden: "" });
  const swap = button("Play the clip", async () => {
    const playing = clip.hidden;
    if (playing) {
      clip.src = `api/media/${event.id}.mp4`;
      await clip.play().catch(() => Promise.reject(new Failure("The clip is still being recorded, or is no longer stored.")));
    } else clip.pause();
    [clip.hidden, picture.frame.hidden] = [!playing, playing];
    swap.textContent = playing ? "Show the snapshot" : "Play the clip";
  });
  picture.node.append(clip);
  picture.image.addEventListener("error", () => picture.node.replaceWith(none));
  if (event.size) picture.draw(event.size, () => event.detections.map((found) => picture.box(found, classes)));
  return [about, picture.node, html("div", { class: "bar" }, swap, html("span", { class: "gap" }), ...controls)];
}
