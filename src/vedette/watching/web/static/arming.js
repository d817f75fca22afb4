// Arming, disarming and snoozing a camera's rules.

import { api, button, html, when } from "./common.js";
import { closeDialog, showDialog } from "./dialog.js";
import { t } from "./language.js";

const SNOOZES = [15, 60, 240, 720]; // minutes

export function armingOf({ armed, why, by, until }) {
  if (why === "snooze") return t`snoozed by ${by} until ${when(until)}`;
  if (why === "schedule") return armed ? t`armed by its schedule` : t`outside its schedule`;
  return why === "disarm" ? t`disarmed by ${by}` : why === "arm" ? t`armed by ${by}` : t`armed`;
}

export function showArming(camera) {
  const length = html("select", { "aria-label": t`Length of a snooze` },
    ...SNOOZES.map((minutes) => new Option(minutes < 60 ? t`${minutes} min` : t`${minutes / 60} h`, 60 * minutes)));

  function row(title, rules, rule) {
    const order = (text, action, style) => button(text, async () => {
      await api("arming", "POST", { camera: camera.name, rule, action, duration: action === "snooze" ? Number(length.value) : undefined });
      closeDialog(t`Done.`);
    }, style);
    const scheduled = rules.some((one) => one.scheduled);
    return html("div", { class: "bar arming" },
      html("span", { class: "grow" }, html("b", {}, title), rule && html("small", {}, armingOf(rules[0]))),
      scheduled && order(t`Follow the schedule`, "schedule"),
      order(t`Arm`, scheduled ? "arm" : "schedule", "primary"), order(t`Snooze`, "snooze"), order(t`Disarm`, "disarm"));
  }

  showDialog(t`Rules of ${camera.name}`,
    html("label", { class: "check" }, t`Length of a snooze`, length),
    ...camera.rules.map((rule) => row(rule.name, [rule], rule.name)),
    camera.rules.length > 1 && row(t`All rules`, camera.rules));
}
