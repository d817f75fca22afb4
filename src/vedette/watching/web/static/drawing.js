// Drawing a rule's zone or line on the camera's picture.

import { api, button, closeDialog, html, options, showDialog } from "./common.js";
import { Picture } from "./picture.js";

export async function drawShape(camera) {
  const { image, size } = await api(`frame?${new URLSearchParams({ camera: camera.name })}`);
  const picture = new Picture(image);
  await picture.image.decode();
  // The last two are for rules that the site file does not have yet.
  const blank = { directions: ["forward", "backward"], unsaved: true };
  const rules = [...camera.rules, { ...blank, name: "a new zone" }, { ...blank, name: "a new line", kind: "crossing" }];
  const choice = html("select", { "aria-label": "Rule", change: () => redraw([]) }, ...options(rules.map(({ name }) => name)));
  const rule = () => rules[choice.selectedIndex];
  const [help, text] = [html("p", { class: "dim" }), html("code")];
  let points = [];

  async function send(points, message) {
    await api("shapes", "PUT", { camera: camera.name, rule: rule().name, points });
    closeDialog(message);
  }
  const apply = button("Apply", () => send(points, "The rule now uses this shape."), "primary");
  const restore = button("Use the site file's", () => send(null, "The site file's shape holds again."));

  function redraw(newPoints) {
    points = newPoints;
    const line = rule().kind === "crossing";
    const shown = points.length ? points : (rule().points ?? []);
    help.textContent = `${line ? "Tap the line's two ends." : "Tap the zone's corners in order."} ${
      rule().unsaved ? "Then copy the text below into a rule in the site file." : ""}`;
    text.textContent = `${line ? "crossing" : "zone"}: ${JSON.stringify(shown).replaceAll(",", ", ")}`;
    apply.disabled = rule().unsaved || points.length < (line ? 2 : 3);
    restore.hidden = !rule().drawn;
    picture.draw(size, () => [
      picture.shape({ ...rule(), points: shown }),
      points.map(([x, y]) => picture.handle([x * size[0], y * size[1]])),
    ]);
  }

  // A tap near the edge means the edge, or objects could pass round the end.
  const snapped = (share) => (share < 0.02 ? 0 : share > 0.98 ? 1 : Number(share.toFixed(3)));
  picture.layer.addEventListener("pointerup", (event) => {
    const point = picture.pointOf(event).map((value, axis) => snapped(value / size[axis]));
    redraw(rule().kind === "crossing" && points.length === 2 ? [point] : [...points, point]);
  });

  picture.node.classList.add("editing");
  const undo = button("Undo", () => redraw(points.slice(0, -1)));
  const controls = html("div", { class: "bar" }, choice, undo, html("span", { class: "grow" }), restore, apply);
  showDialog(`Zone or line on ${camera.name}`, help, picture.node, text, controls);
  redraw([]);
}
