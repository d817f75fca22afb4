// Past events with their counts and clips, and the frames that have been reviewed.

import { $, api, button, html, options, showDialog, toast, when } from "./common.js";
import { Picture } from "./picture.js";
import { review } from "./review.js";

const PAGE = 50;
let cameras = [];
let shown = [];
let turn = 0;

const classesOf = (name) => [...new Set(cameras.filter((one) => one.name === name || !name).flatMap((one) => one.classes))];
const thumbnail = (id) => html("img", { src: `api/media/${id}.jpg`, loading: "lazy", alt: "" });

export function setCameras(current) {
  cameras = current;
  const rules = [...new Set(cameras.flatMap((camera) => camera.rules.map(({ name }) => name))), "offline", "blind"];
  for (const [field, names] of [["camera", cameras.map(({ name }) => name)], ["rule", rules]]) {
    const select = $("#filters").elements[field];
    if (select.length !== names.length + 1) select.replaceChildren(new Option("All", ""), ...options(names));
  }
}

function filters() {
  const given = [...new FormData($("#filters"))].filter(([, value]) => value);
  return new URLSearchParams(given.map(([key, value]) => [key, ["since", "until"].includes(key) ? new Date(value) / 1000 : value]));
}

function facts({ recorded, time, lasted, position, type }) {
  return [
    when(recorded),
    time < 1e9 && `${time.toFixed(1)} s into the file`,
    type === "end" && "ended",
    lasted !== null && `lasted ${lasted.toFixed(1)} s`,
    position != null && `position ${JSON.stringify(position)}`,
  ].filter(Boolean).join(" · ");
}

async function open(event) {
  const [title, classes] = [`${event.camera} · ${event.rule}: ${event.reason}`, classesOf(event.camera)];
  const picture = new Picture(`api/media/${event.id}.jpg`);
  const clip = html("video", { src: `api/media/${event.id}.mp4`, controls: "", playsinline: "", preload: "auto", hidden: "" });
  const swap = button("Play the clip", () => {
    [clip.hidden, picture.node.hidden] = [picture.node.hidden, clip.hidden];
    swap.textContent = clip.hidden ? "Play the clip" : "Show the snapshot";
    return clip.hidden ? clip.pause() : clip.play().catch(() => toast("The clip is still being recorded, or is no longer stored."));
  });
  const correct = () => review(title, event.id, event.detections, classes, event.reviewed);
  showDialog(
    title,
    html("p", { class: "dim" }, facts(event)),
    ...(event.snapshot ? [picture.node, clip] : [html("p", {}, "No picture is stored for this event.")]),
    event.snapshot && html("div", { class: "bar" }, swap, html("span", { class: "grow" }),
      button(event.reviewed ? "Edit the review" : "False alarm: correct the boxes", correct, "primary")),
  );
  if (event.snapshot) picture.draw(event.size, () => event.detections.map((found) => picture.box(found, classes)));
}

const row = (event) =>
  html("button", { class: "event", click: () => open(event) },
    event.snapshot ? thumbnail(event.id) : html("span", { class: "blank" }),
    html("span", { class: "grow" }, html("b", {}, `${event.camera} · ${event.rule}: ${event.reason}`), html("small", {}, facts(event))),
    event.open && html("span", { class: "tag open" }, "open"),
    event.reviewed && html("span", { class: "tag" }, "reviewed"));

export async function showEvents(more = false) {
  const [query, mine] = [filters(), ++turn];
  const limit = Math.min(Math.max(shown.length, PAGE), 1000);
  const page = more ? `before=${shown.at(-1).seq}&limit=${PAGE}` : `limit=${limit}`;
  $("#csv").href = `api/events.csv?${query}`;
  const [events, counts] = await Promise.all([api(`events?${query}&${page}`), api(`counts?${query}`)]);
  if (mine !== turn) return; // the filters have changed since
  shown = more ? [...shown, ...events] : events;
  $("#more").hidden = events.length < (more ? PAGE : limit);
  $("#history").replaceChildren(...(shown.length ? shown.map(row) : [html("p", { class: "dim" }, "No events match.")]));
  $("#counts").replaceChildren(...counts.map(({ camera, rule, reason, count }) =>
    html("div", { class: "count" }, html("b", {}, String(count)), reason, html("small", {}, `${camera} · ${rule}`))));
}

export async function showReviewed() {
  const names = await api("reviews");
  $("#reviewed-count").textContent = `${names.length} reviewed frame${names.length === 1 ? "" : "s"}.`;
  $("#gallery").replaceChildren(...names.map((id) =>
    html("button", { "aria-label": "Edit the review", click: () => review("Reviewed frame", id, [], classesOf(), true) }, thumbnail(id))));
}

$("#filters").addEventListener("change", () => showEvents());
$("#more").addEventListener("click", () => showEvents(true));
