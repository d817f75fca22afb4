// Past events with their counts and clips, and the frames that have been reviewed.

import { $, api, attempt, button, html, options } from "./common.js";
import { showDialog } from "./dialog.js";
import { evidence, facts, titleOf } from "./evidence.js";
import { review } from "./review.js";
import { thumbnail } from "./transfers.js";

const PAGE = 50;
let cameras = [];
let shown = [];
let turn = 0;

export const classesOf = (name) => [...new Set(cameras.filter((one) => one.name === name || !name).flatMap((one) => one.classes))];

export function setCameras(current) {
  cameras = current;
  const rules = [...new Set(cameras.flatMap((camera) => camera.rules.map(({ name }) => name))), "offline", "blind"];
  for (const [field, names] of [["camera", cameras.map(({ name }) => name)], ["rule", rules]]) {
    const select = $("#filters").elements[field];
    const chosen = select.value;
    const wanted = [...new Set(["", ...names, chosen])]; // a filter outlives its camera or rule
    if (JSON.stringify(wanted) === JSON.stringify([...select.options].map(({ value }) => value))) continue;
    select.replaceChildren(new Option("All", ""), ...options(wanted.slice(1)));
    select.value = chosen;
  }
}

function filters() {
  const given = [...new FormData($("#filters"))].filter(([, value]) => value);
  return new URLSearchParams(given.map(([key, value]) => [key, ["since", "until"].includes(key) ? new Date(value) / 1000 : value]));
}

function open(event) {
  const [title, classes] = [titleOf(event), classesOf(event.camera)];
  const correct = () => review(title, event.id, event.detections, classes, event.reviewed);
  showDialog(title, ...evidence(event, classes, button(event.reviewed ? "Edit the review" : "False alarm: correct the boxes", correct, "primary")));
}

const row = (event) =>
  html("button", { class: "event", click: () => open(event) },
    event.snapshot ? thumbnail(event.id) : html("span", { class: "blank" }),
    html("span", { class: "grow" }, html("b", {}, titleOf(event)), html("small", {}, facts(event))),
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
    html("button", { "aria-label": "Edit the review", click: attempt(() => review("Reviewed frame", id, [], classesOf(), true)) }, thumbnail(id, 320))));
}

$("#filters").addEventListener("change", () => showEvents());
$("#more").addEventListener("click", attempt(() => showEvents(true)));
