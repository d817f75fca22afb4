// The report of a shift or a day.

import { $, api, explain, html, when } from "./common.js";
import { t, word } from "./language.js";

const HOUR = 3600;
const minutes = (seconds) => (seconds == null ? "-" : seconds < 120 ? t`${Math.round(seconds)} s` : t`${Math.round(seconds / 60)} min`);

function period(choice) {
  const midnight = (days) => new Date(new Date().setDate(new Date().getDate() + days)).setHours(0, 0, 0, 0) / 1000;
  if (choice === "today") return { since: midnight(0) };
  return choice === "yesterday" ? { since: midnight(-1), until: midnight(0) } : { since: Date.now() / 1000 - choice * HOUR };
}

const cells = (tag, values) => html("tr", {}, ...values.map((value) => html(tag, {}, String(value ?? ""))));
const table = (title, header, rows) => [
  html("h2", {}, title),
  rows.length ? html("div", { class: "table" }, html("table", {}, cells("th", header), ...rows.map((row) => cells("td", row)))) : html("p", { class: "dim" }, t`None.`),
];

export async function showReport() {
  const choice = $("#period").value;
  let content;
  try {
    const { since, until, alarms, crossings, faults, actions } = await api(`report?${new URLSearchParams(period(choice))}`);
    content = [
      html("p", {}, `${when(since)} – ${when(until)}`),
      ...table(t`Alarms`, [t`Camera`, t`Rule`, t`Alarms`, t`False`, t`Not acknowledged`, t`Median time to acknowledge`],
        alarms.map((one) => [one.camera, one.rule, one.alarms, one.false, one.unacknowledged, minutes(one.seconds_to_acknowledge)])),
      ...table(t`Crossings`, [t`Camera`, t`Rule`, t`Class and direction`, t`Count`], crossings.map((one) => [one.camera, one.rule, one.reason, one.count])),
      ...table(t`Cameras that could not see`, [t`Camera`, t`Fault`, t`For`], faults.map((one) => [one.camera, word(one.fault), minutes(one.seconds)])),
      ...table(t`What operators did`, [t`Time`, t`Operator`, t`Action`, t`Camera`, t`Rule`],
        actions.map((one) => [when(one.time), one.operator, word(one.action), one.camera, one.rule])),
    ];
  } catch (error) {
    content = [html("p", { class: "error" }, explain(error))];
  }
  if (choice === $("#period").value) $("#summary").replaceChildren(...content);
}

$("#period").addEventListener("change", showReport);
$("#print").addEventListener("click", () => print());
