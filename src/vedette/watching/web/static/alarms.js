// The open alarms. A click must never acknowledge an alarm that has only just come under the pointer.

import { $, api, attempt, button, html, setText } from "./common.js";
import { showEvidence } from "./dialog.js";
import { evidence, facts, titleOf } from "./evidence.js";
import { classesOf } from "./history.js";
import { t } from "./language.js";
import { thumbnail } from "./transfers.js";

const HOLD = 1500; // milliseconds after an acknowledgement in which no row moves
const GUARD = 800; // and for which a button is off once it has appeared or moved
const list = $("#alarms");
const rows = new Map();
let current = [];
let holding;

class Row {
  constructor(alarm) {
    this.alarm = alarm;
    this.status = html("small", { class: "status" });
    this.title = html("b");
    this.button = button(t`Acknowledge`, () => this.acknowledge(), "primary");
    const look = { class: "snapshot", "aria-label": t`Show the snapshot`, click: attempt(() => this.look()) };
    this.node = html("div", { class: "alarm" },
      html("button", look, thumbnail(alarm.id)),
      html("span", { class: "grow" }, this.title, html("small", {}, facts(alarm))),
      this.status,
      this.button);
  }

  async look() {
    const event = await api(`events/${this.alarm.id}`).catch(() => this.alarm); // a failing store lacks it
    showEvidence(titleOf(event), ...evidence(event, classesOf(event.camera)));
  }

  async acknowledge() {
    hold();
    this.sending = true;
    showAlarms(current);
    try {
      await api(`alarms/${this.alarm.id}/acknowledge`, "POST", undefined, { timeout: 5000 });
      this.sent = true;
    } finally {
      this.sending = false;
      showAlarms(current);
    }
  }

  // With no `alarm`, it has ended, and the row only keeps its place.
  show(alarm) {
    this.alarm = alarm ?? this.alarm;
    this.done = !alarm || Boolean(alarm.acknowledged || this.sent);
    this.node.className = `alarm${alarm ? "" : " ended"}${this.done ? "" : " new"}`;
    setText(this.title, titleOf(this.alarm));
    const status = this.done ? t`Acknowledged` : alarm.cleared ? t`No longer seen` : t`Still present`;
    setText(this.status, this.sending ? t`Sending…` : alarm ? status : t`Ended`);
    this.arm();
  }

  arm() {
    this.button.disabled = Boolean(this.done || this.sending || this.guarded);
  }

  guard() {
    clearTimeout(this.guarded);
    this.guarded = setTimeout(() => {
      this.guarded = undefined;
      this.arm();
    }, GUARD);
    this.arm();
  }
}

function hold() {
  clearTimeout(holding);
  holding = setTimeout(() => {
    holding = undefined;
    showAlarms(current);
  }, HOLD);
}

// Makes a change to the page, and guards each button that it moves.
export function guardingAlarms(change) {
  const top = (row) => row.button.getBoundingClientRect().top;
  const before = new Map([...rows.values()].map((row) => [row, top(row)]));
  change();
  for (const row of [...rows.values()].filter((row) => top(row) !== before.get(row))) row.guard();
}

// Those that wait come first, and the newest first among them.
const byUrgency = ({ alarm: a }, { alarm: b }) => Boolean(a.acknowledged) - Boolean(b.acknowledged) || b.recorded - a.recorded;

function arrange(open) {
  for (const [id, row] of rows) {
    if (open.has(id)) continue;
    row.node.remove();
    rows.delete(id);
  }
  [...rows.values()].sort(byUrgency).forEach((row, index) => {
    if (list.children[index] !== row.node) list.insertBefore(row.node, list.children[index]);
    if (!row.placed) list.scrollTop = 0; // a new alarm must be seen
    row.placed = true;
  });
}

export function showAlarms(alarms) {
  current = alarms;
  const open = new Map(alarms.map((alarm) => [alarm.id, alarm]));
  const waiting = alarms.filter((alarm) => !alarm.acknowledged).length;
  guardingAlarms(() => {
    for (const alarm of alarms.filter(({ id }) => !rows.has(id))) {
      rows.set(alarm.id, new Row(alarm));
      list.append(rows.get(alarm.id).node);
    }
    for (const [id, row] of rows) row.show(open.get(id));
    if (!holding) arrange(open);
    const count = alarms.length === 1 ? t`1 alarm` : t`${alarms.length} alarms`;
    setText($("#tally"), alarms.length ? (waiting ? t`${count}, ${waiting} to acknowledge` : t`${count}, none to acknowledge`) : t`No open alarms`);
    $("#panel").classList.toggle("waiting", waiting > 0);
  });
}

export function showAlarmsUnknown() {
  setText($("#tally"), current.length ? t`Alarms as last known` : t`Alarms unknown`);
}
