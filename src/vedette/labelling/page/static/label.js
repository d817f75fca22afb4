// The frame on show: opening it in the editor, confirming it, and moving on.

import { $, api, attempt, explain, toast } from "./common.js";
import { Editor, isTyping, plain } from "./editor.js";
import { beside, markCurrent, named, nextUnconfirmed, pathOf, setFrames, update } from "./frames.js";
import { Picture } from "./picture.js";
import { save, waiting } from "./saving.js";
import { showSession } from "./session.js";
import { followTraining } from "./training.js";

let classes = [];
let current, wanted, editor, confirmed;

function showKind(kind) {
  confirmed = kind === "confirmed";
  $("#kind").textContent = $("#kind").dataset.kind = kind;
  $("#unconfirm").hidden = !confirmed;
}

// Shows what is stored, and leaves the refused boxes one Undo away.
async function refused(frame, edit, error) {
  if (frame === current) await open(frame).catch(() => {});
  frame.history.past.push(edit.boxes);
  if (frame === current) editor.choose();
  toast(`${frame.name}: ${explain(error)} Undo brings your boxes back.`, "failed");
}

function store(confirm) {
  showKind(confirm ? "confirmed" : "draft");
  $("#carried").textContent = "";
  save(current, { boxes: plain(editor.boxes), confirmed: confirm }, refused);
}

async function open(frame) {
  if (!frame) return;
  wanted = frame;
  const pending = waiting.get(frame);
  const [picture, labels] = await Promise.all([new Picture(`api/${pathOf(frame, "/picture")}`).loaded(), pending ?? api(pathOf(frame))]);
  if (wanted !== frame) return;
  if (!pending) update(frame, { ...labels.row, version: labels.version });
  current = frame;
  const history = (frame.history ??= { past: [], future: [] });
  const changed = () => store(confirmed);
  const before = editor;
  editor = new Editor(picture, { classes, boxes: labels.boxes, history, next: before?.next, changed });
  $("#picture").replaceChildren(picture.node);
  $("#tools").replaceChildren(editor.tools);
  if (String(before?.size) === String(editor.size)) editor.zoom.copy(before.zoom);
  $("#title").textContent = frame.name;
  $("#carried").textContent = labels.carried ? `${labels.carried} carried from before` : "";
  showKind(pending ? (pending.confirmed ? "confirmed" : "draft") : frame.kind);
  markCurrent(frame);
  sessionStorage.setItem("frame", frame.name);
}

// The next frame waits a moment for this one to be stored, so that its boxes can be carried there.
async function leaveFor(frame) {
  for (let tries = 0; waiting.size && tries < 50; tries++) await new Promise((resolve) => setTimeout(resolve, 20));
  await open(frame);
}

async function load() {
  const state = await api("frames");
  document.title = $("#name").textContent = state.name;
  $("#withheld").hidden = !state.withheld;
  classes = state.classes;
  setFrames(state.frames, leaveFor);
  if (current?.version || waiting.has(current) || editor?.drag) markCurrent(current);
  else await open(current ?? named(sessionStorage.getItem("frame")));
  editor.setClasses(classes);
  if (!classes.length) $("#new-class input").focus();
}

const step = (by) => attempt(() => leaveFor(beside(current, by)));
const [previous, next] = [step(-1), step(1)];
const confirm = attempt(async () => {
  store(true);
  const following = nextUnconfirmed(current);
  await (following ? leaveFor(following) : toast("Every frame is confirmed."));
});

const addClass = attempt(async () => {
  const input = $("#new-class input");
  const known = classes;
  classes = await api("classes", "POST", { name: input.value });
  editor.setClasses(classes, classes.find((name) => !known.includes(name)) ?? input.value.trim());
  input.value = "";
  input.blur();
});

for (const [id, action] of Object.entries({ previous, next, confirm, unconfirm: () => store(false) })) $(`#${id}`).addEventListener("click", action);
$("#new-class").addEventListener("submit", (event) => (event.preventDefault(), addClass()));
$("#picture").addEventListener("pointerdown", () => {
  if (classes.length) document.activeElement.blur();
  else toast("Add a class first, below the picture.");
});
// A button that was clicked gives up the focus, or Enter would press it again.
addEventListener("click", ({ target, detail }) => detail && target.closest("button, summary")?.blur());
addEventListener("keydown", (event) => {
  if (!editor || $("#login").open || editor.key(event) || isTyping(event) || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Enter" && (event.repeat || event.target.matches("button, summary"))) return;
  const action = { a: previous, arrowleft: previous, d: next, arrowright: next, enter: confirm }[event.key.toLowerCase()];
  if (action) event.preventDefault();
  action?.();
});

const reload = attempt(load);
const pollTraining = followTraining(reload);
const begin = attempt(async () => {
  await load();
  await Promise.all([showSession(), pollTraining()]);
});
addEventListener("unlocked", begin);
begin();
