// Keeps the page in step with the watcher.

import { $, api, closeDialog, html } from "./common.js";
import { setCameras, showEvents, showReviewed } from "./history.js";
import { showAlarms, showCameras, showUnknown, sound } from "./live.js";

const POLL = 200; // milliseconds
const SETTLE = 600; // for an event's snapshot to be written
let lastEvent;

function showView() {
  const view = ["#events", "#reviewed"].includes(location.hash) ? location.hash : "#live";
  for (const section of document.querySelectorAll(".view")) section.hidden = `#${section.id}` !== view;
  for (const link of document.querySelectorAll("nav a")) link.setAttribute("aria-current", link.hash === view);
  // A failure here also fails the next poll, which says so.
  ({ "#events": showEvents, "#reviewed": showReviewed })[view]?.().catch(() => {});
}

function show({ name, cameras, alarms, problems, seq }) {
  const waiting = alarms.filter((alarm) => !alarm.acknowledged).length;
  $("#site").textContent = name;
  document.title = waiting ? `(${waiting}) ${name}` : name;
  const others = problems.filter((text) => !cameras.some((camera) => text === `${camera.name}: ${camera.state}`));
  $("#problems").hidden = !others.length;
  $("#problems").replaceChildren(...others.map((text) => html("li", {}, text)));
  setCameras(cameras);
  showCameras(cameras);
  showAlarms(alarms);
  if (waiting) sound();
  if (seq !== lastEvent) setTimeout(showView, SETTLE);
  lastEvent = seq;
}

async function poll() {
  try {
    if (!$("#login").open) show(await api("state"));
    $("#lost").hidden = true;
  } catch {
    $("#lost").hidden = $("#login").open;
    showUnknown();
    if (!$("#login").open) sound();
  }
  setTimeout(poll, POLL);
}

$("#login form").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await api("login", "POST", undefined, { Authorization: `Bearer ${event.target.token.value}` });
    $("#login").close();
  } catch (error) {
    $("#login .error").textContent = error.message;
  }
});
$("#dialog .close").addEventListener("click", () => closeDialog());
addEventListener("hashchange", showView);
addEventListener("changed", showView);
showView();
poll();
