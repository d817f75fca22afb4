// What is known of one event: its facts, its snapshot with the boxes, and its clip.

import { api, button, Failure, html, when } from "./common.js";
import { t, word } from "./language.js";
import { Picture } from "./picture.js";

const isFault = (rule) => ["offline", "blind"].includes(rule);
// Other reasons are the site's own labels and texts.
export const reasonOf = ({ rule, reason, kind, type }) => (isFault(rule) || type === "end" || kind === "nothing-seen" ? word(reason) : reason);
export const titleOf = ({ camera, rule, reason, kind, type }) => `${camera} · ${isFault(rule) ? word(rule) : rule}: ${reasonOf({ rule, reason, kind, type })}`;

export function facts({ recorded, time, lasted, position, type, acknowledged_by }) {
  return [
    when(recorded),
    time < 1e9 && t`${time.toFixed(1)} s into the file`,
    type === "end" && t`ended`,
    lasted != null && t`lasted ${lasted.toFixed(1)} s`,
    position != null && t`position ${JSON.stringify(position)}`,
    acknowledged_by && t`acknowledged by ${acknowledged_by}`,
  ].filter(Boolean).join(" · ");
}

const LONGEST_WAIT = 120; // seconds after its event by which a clip has been written

// Waits for a clip that is still being recorded, for as long as its dialog is open.
async function play(clip, { id }, control) {
  try {
    while (clip.isConnected) {
      const { clip: ready, age } = await api(`events/${id}`);
      if (ready) break;
      if (age > LONGEST_WAIT) throw new Failure(t`No clip is stored for this event.`);
      control.textContent = t`Waiting for the clip…`;
      await new Promise((resolve) => setTimeout(resolve, 700));
    }
  } finally {
    control.textContent = t`Play the clip`;
  }
  if (!clip.isConnected) return;
  clip.src = `api/media/${id}.mp4`;
  await clip.play().catch(() => Promise.reject(new Failure(t`The clip cannot be played.`)));
}

// Returns a dialog's content, with `controls` beside the clip's button.
export function evidence(event, classes, ...controls) {
  const about = html("p", { class: "dim" }, facts(event));
  const none = html("p", {}, t`No picture is stored for this event.`);
  if (event.snapshot === false) return [about, none, html("div", { class: "bar" }, ...controls)];

  const picture = new Picture(`api/media/${event.id}.jpg`);
  const clip = html("video", { controls: "", playsinline: "", hidden: "" });
  const swap = button(t`Play the clip`, async () => {
    const playing = clip.hidden;
    if (playing) await play(clip, event, swap);
    else clip.pause();
    [clip.hidden, picture.frame.hidden] = [!playing, playing];
    swap.textContent = playing ? t`Show the snapshot` : t`Play the clip`;
  });
  picture.node.append(clip);
  picture.image.addEventListener("error", () => picture.node.replaceWith(none));
  if (event.size) picture.draw(event.size, () => event.detections.map((found) => picture.box(found, classes)));
  return [about, picture.node, html("div", { class: "bar" }, swap, html("span", { class: "gap" }), ...controls)];
}
