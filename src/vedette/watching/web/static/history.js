// Past events with their counts and clips.

import { $, api, attempt, button, explain, Failure, html, options, setText, toast } from "./common.js";
import { closeDialog, showDialog } from "./dialog.js";
import { evidence, facts, reasonOf, titleOf } from "./evidence.js";
import { t, word } from "./language.js";
import { review } from "./review.js";
import { thumbnail } from "./transfers.js";

const PAGE = 50;
const [form, list] = [$("#filters"), $("#history")];
const rows = new Map(); // by event, kept so that the focus and the thumbnails last
let cameras = [];
let stored = []; // each camera and rule that has events
let shown = [];
let asked, turn = 0;

export const classesOf = (name) => [...new Set(cameras.filter((one) => one.name === name || !name).flatMap((one) => one.classes))];

function offer(field, names, chosen = form.elements[field].value) {
  const select = form.elements[field];
  const wanted = [...new Set(["", ...names, chosen])]; // a filter outlives its camera or rule
  if (JSON.stringify(wanted) === JSON.stringify([...select.options].map(({ value }) => value))) return;
  select.replaceChildren(new Option(t`All`, ""), ...options(wanted.slice(1)));
  select.value = chosen;
}

export function setCameras(current) {
  cameras = current;
  const rules = cameras.flatMap((camera) => camera.rules.map(({ name }) => name));
  offer("camera", [...cameras.map(({ name }) => name), ...stored.map(([camera]) => camera)]);
  offer("rule", [...rules, "offline", "blind", ...stored.map(([, rule]) => rule)]);
}

// In Unix time. A day with no time counts whole, and a minute too.
function moment(field, title) {
  const [day, time] = [form.elements[field], form.elements[`${field}-time`]];
  if (day.validity.badInput || time.validity.badInput || (time.value && !day.value)) {
    throw new Failure(t`Complete the date or time under ${title}, or clear it.`);
  }
  return day.value && new Date(`${day.value}T${time.value || (field === "since" ? "00:00" : "23:59")}`) / 1000 + 60 * (field === "until");
}

function filters() {
  const { camera, rule, type } = Object.fromEntries(new FormData(form));
  const given = { camera, rule, type, since: moment("since", t`From`), until: moment("until", t`To`) };
  return new URLSearchParams(Object.entries(given).filter(([, value]) => value));
}

async function open(id) {
  const event = await api(`events/${id}`); // another operator may have reviewed it
  const title = titleOf(event);
  const mark = (false_alarm) => api(`events/${id}/verdict`, "PUT", { false_alarm });
  const isFalse = async () => {
    await mark(true);
    await (event.snapshot ? review(title, { id }) : closeDialog(t`It is marked as a false alarm.`));
  };
  const isTrue = () => mark(false).then(() => closeDialog(t`The mark is removed.`));
  showDialog(title, ...evidence(event, classesOf(event.camera),
    event.snapshot && button(event.reviewed ? t`Edit the review` : t`Correct the boxes`, () => review(title, { id })),
    event.false_alarm ? button(t`It was real`, isTrue) : button(t`False alarm`, isFalse, "primary")));
}

function row(event) {
  const { id, snapshot, open: still, reviewed, false_alarm } = event;
  const old = rows.get(id) ?? { node: html("button", { class: "event", click: attempt(() => open(id)) }) };
  const state = JSON.stringify([snapshot, still, reviewed, false_alarm, event.lasted]);
  const tags = [still && ["open", "tag open"], false_alarm && ["false", "tag"], reviewed && ["reviewed", "tag"]].filter(Boolean);
  if (old.state !== state) {
    old.node.replaceChildren(
      snapshot ? (old.image ??= thumbnail(id)) : html("span", { class: "blank" }),
      html("span", { class: "grow" }, html("b", {}, titleOf(event)), html("small", {}, facts(event))),
      ...tags.map(([text, style]) => html("span", { class: style }, word(text))));
  }
  rows.set(id, Object.assign(old, { state }));
  return old.node;
}

function showRows(events, note) {
  shown = events;
  const nodes = events.map(row);
  for (const [id, { node }] of rows) if (!nodes.includes(node) && rows.delete(id)) node.remove();
  nodes.forEach((node, index) => list.children[index] === node || list.insertBefore(node, list.children[index]));
  setText($("#no-events"), note);
}

function showCounts(counts, type) {
  $("#counts").replaceChildren(...counts.map(({ camera, rule, reason, count }) =>
    html("div", { class: "count" }, html("b", {}, String(count)), reasonOf({ rule, reason, type }), html("small", {}, `${camera} · ${rule}${type === "end" ? ` · ${t`ends`}` : ""}`))));
}

async function load(query, how) {
  const mine = ++turn;
  // New events wait behind a button, so that nothing moves under the pointer.
  const held = how !== "fresh" && String(query) === asked && shown.length > 0;
  const limit = held && how !== "older" ? Math.min(shown.length, 1000) : PAGE;
  const before = !held ? "" : `&before=${how === "older" ? shown.at(-1).seq : shown[0].seq + 1}`;
  const [events, other, names] = await Promise.all([
    api(`events?${query}&limit=${limit}${before}`),
    api(held ? `events?${query}&limit=1` : `counts?${query}`),
    held ? stored : api("names"),
  ]);
  if (mine !== turn) return; // the filters have changed since
  [asked, stored] = [String(query), names];
  $("#newer").disabled = !(held && other[0]?.seq > shown[0].seq);
  if (!held) showCounts(other, query.get("type"));
  if (!held || how === "older") $("#more").hidden = events.length < limit;
  const all = how === "older" ? [...shown, ...events] : [...events, ...(held ? shown.slice(limit) : [])];
  showRows(all, all.length ? "" : t`No events match.`);
}

// `how` is "fresh" to start again from the newest, "older" for another page, and otherwise the rows are updated.
export async function showEvents(how) {
  let query;
  const mine = turn + 1;
  try {
    query = filters();
    $("#csv").href = `api/events.csv?${query}&${new URLSearchParams({ zone: Intl.DateTimeFormat().resolvedOptions().timeZone })}`;
    await load(query, how);
  } catch (error) {
    if (query && mine !== turn) return;
    if (query && String(query) === asked) return how && toast(explain(error), "failed");
    // What is on show belongs to other filters.
    [asked, turn] = [undefined, turn + 1];
    if (!query) $("#csv").removeAttribute("href");
    [$("#more").hidden, $("#newer").disabled] = [true, !query];
    showCounts([]);
    showRows([], explain(error));
  }
}

for (const [field, value] of JSON.parse(sessionStorage.getItem("filters") ?? "[]")) {
  if (["camera", "rule"].includes(field)) offer(field, [], value);
  form.elements[field].value = value;
}
form.addEventListener("change", () => {
  sessionStorage.setItem("filters", JSON.stringify([...new FormData(form)]));
  showEvents("fresh");
});
// A date that is only partly typed fires no change.
form.addEventListener("focusout", ({ target }) => (target.validity?.badInput || !asked) && showEvents("fresh"));
$("#newer").addEventListener("click", attempt(() => showEvents("fresh")));
$("#more").addEventListener("click", attempt(() => showEvents("older")));
