// Keeps the page in step with the watcher.

import { guardingAlarms, showAlarms, showAlarmsUnknown } from "./alarms.js";
import { $, api, button, Failure, html, setText, toast } from "./common.js";
import { closeDialog, showDialog } from "./dialog.js";
import { setCameras, showEvents } from "./history.js";
import { t } from "./language.js";
import { showCameras, showCamerasUnknown } from "./live.js";
import { showReport } from "./report.js";
import { showReviewed } from "./reviewed.js";
import { locked, showSession } from "./session.js";
import { sound } from "./sound.js";

const POLL = 200; // milliseconds
const LATE = 3000; // without an answer, after which nothing on the page counts as current
const SETTLE = 600; // for an event's snapshot to be written
let lastEvent, lastProblems, connected, watched;

function showView({ type } = {}) {
  const view = ["#events", "#reviewed", "#report"].includes(location.hash) ? location.hash : "#live";
  for (const section of document.querySelectorAll(".view")) section.hidden = `#${section.id}` !== view;
  for (const link of document.querySelectorAll("nav a")) link.setAttribute("aria-current", link.hash === view);
  // A failure here also fails the next poll, which says so.
  ({ "#events": showEvents, "#reviewed": showReviewed, "#report": showReport })[view]?.(type === "hashchange" && "fresh").catch(() => {});
}

async function resend() {
  await api("rejected/resend", "POST");
  toast(t`The events are being sent again.`);
}

function confirmDismissal() {
  const dismiss = async () => {
    await api("rejected", "DELETE");
    closeDialog(t`They will not be sent.`);
  };
  showDialog(
    t`Give up on the refused events?`,
    html("p", {}, t`They stay in the history, but are never sent to the output that refused them.`),
    html("div", { class: "bar" }, button(t`Cancel`, () => closeDialog()), button(t`Give up`, dismiss, "primary")),
  );
}

function showProblems({ problems, cameras, rejected }) {
  // A camera's own are on its tile, and refusals get a line with buttons.
  const elsewhere = [
    ...cameras.flatMap(({ name }) => ["starting", "offline", "blind"].map((state) => `${name}: ${state}`)),
    ...Object.entries(rejected).map(([output, count]) => `${output}: ${count} event(s) were refused`),
  ];
  const texts = problems.filter((text) => !elsewhere.some((start) => text.startsWith(start)));
  const refusals = Object.entries(rejected).map(([output, count]) => (count === 1 ? t`${output} refused 1 event.` : t`${output} refused ${count} events.`));
  const shown = JSON.stringify([texts, refusals]);
  if (shown === lastProblems) return; // a button that is replaced mid-press loses its click
  lastProblems = shown;
  const items = texts.map((text) => html("li", {}, text));
  const actions = [button(t`Send again`, resend), button(t`Dismiss`, confirmDismissal)];
  if (refusals.length) items.unshift(html("li", { class: "bar" }, html("p", {}, refusals.join(" ")), ...actions));
  $("#problems").hidden = !items.length;
  $("#problems").replaceChildren(...items);
}

function show(state, asked) {
  const { name, cameras, alarms, seq } = state;
  const waiting = alarms.filter((alarm) => !alarm.acknowledged).length;
  showAlarms(alarms);
  if (waiting) sound();
  guardingAlarms(() => {
    setText($("#site"), name);
    $("#lost").hidden = true;
  });
  document.title = waiting ? `(${waiting}) ${name}` : name;
  showProblems(state);
  setCameras(cameras);
  showCameras(cameras, alarms, asked);
  if (seq !== lastEvent || !connected) setTimeout(showView, SETTLE);
  if (!connected) showSession().catch(() => {});
  [lastEvent, connected, watched] = [seq, true, true];
}

function showLost() {
  connected = false;
  guardingAlarms(() => {
    $("#lost").hidden = locked();
    showAlarmsUnknown();
  });
  showCamerasUnknown();
  document.title = locked() ? t`Sign in` : t`No connection`;
  if (watched || !locked()) sound(); // also for a screen that has lost its session
}

async function poll() {
  const [asked, late] = [performance.now(), setInterval(showLost, LATE)];
  try {
    const state = await api("state", "GET", undefined, { timeout: 2 * LATE });
    $("#login").close(); // the token may have been removed, or given in another tab
    show(state, asked / 1000);
  } catch (error) {
    showLost();
    if (!(error instanceof Failure)) reportError(error);
  }
  clearInterval(late);
  setTimeout(poll, locked() ? 3 * POLL : POLL);
}

addEventListener("hashchange", showView);
addEventListener("changed", showView);
showView();
poll();
