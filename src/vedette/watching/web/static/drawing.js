// Drawing a rule's zone or line on the camera's picture.

import { api, button, html, options } from "./common.js";
import { closeDialog, showDialog } from "./dialog.js";
import { t } from "./language.js";

const turn = ([x, y], [u, v], [a, b]) => Math.sign(Math.round(1e9 * ((u - x) * (b - y) - (v - y) * (a - x))));
const liesOn = (from, to, point) => !turn(from, to, point) && point.every((value, axis) => (value - from[axis]) * (value - to[axis]) <= 0);

// Whether two sides cross, or a corner lies on a side that is not its own.
function crossesItself(corners) {
  const sides = corners.map((corner, index) => [corner, corners[(index + 1) % corners.length]]);
  const touches = ([a, b], point) => point !== a && point !== b && liesOn(a, b, point);
  const straddles = ([a, b], [c, d]) => turn(a, b, c) * turn(a, b, d) < 0;
  return sides.some((one) => sides.some((other) => touches(one, other[0]) || (straddles(one, other) && straddles(other, one))));
}

export function drawShape(camera, picture) {
  const size = picture.size;
  // The last two are for rules that the site file does not have yet.
  const blank = { directions: ["forward", "backward"], unsaved: true };
  const rules = [...camera.rules, { ...blank, name: t`a new zone` }, { ...blank, name: t`a new line`, kind: "crossing" }];
  const choice = html("select", { "aria-label": t`Rule`, change: () => redraw([]) }, ...options(rules.map(({ name }) => name)));
  const rule = () => rules[choice.selectedIndex];
  const [help, text] = [html("p", { class: "dim" }), html("code", { class: "shape", role: "status" })];
  let points = [];

  async function send(points, message) {
    await api("shapes", "PUT", { camera: camera.name, rule: rule().name, points });
    closeDialog(message);
  }
  const apply = button(t`Apply`, () => send(points, t`The rule now uses this shape.`), "primary");
  const restore = button(t`Use the site file's`, () => send(null, t`The site file's shape holds again.`));

  function redraw(newPoints) {
    points = newPoints;
    const line = rule().kind === "crossing";
    const shown = points.length ? points : (rule().points ?? []);
    const crossed = !line && points.length > 2 && crossesItself(points);
    help.textContent = `${line ? t`Tap the line's two ends.` : t`Tap the zone's corners in order.`} ${
      rule().unsaved ? t`Then copy the text below into a rule in the site file.` : ""}`;
    text.textContent = crossed ? t`The sides cross. Undo a corner.` : `${line ? "crossing" : "zone"}: ${JSON.stringify(shown).replaceAll(",", ", ")}`;
    text.classList.toggle("error", crossed);
    picture.node.classList.toggle("invalid", crossed);
    apply.disabled = rule().unsaved || crossed || points.length < (line ? 2 : 3);
    restore.hidden = !rule().drawn;
    picture.draw(size, () => [
      picture.shape({ ...rule(), points: shown }),
      points.map(([x, y]) => picture.handle([x * size[0], y * size[1]])),
    ]);
  }

  // A tap near the edge means the edge, or objects could pass round the end.
  const snapped = (share) => (share < 0.02 ? 0 : share > 0.98 ? 1 : Number(share.toFixed(3)));
  picture.layer.addEventListener("click", (event) => {
    const point = picture.pointOf(event).map((value, axis) => snapped(value / size[axis]));
    // A double click, or a tap on the first corner to close the zone, adds nothing.
    const repeats = (corner) => Math.hypot(...corner.map((share, axis) => (share - point[axis]) * size[axis])) < 8 * picture.unit;
    if (points.length && [points[0], points.at(-1)].some(repeats)) return;
    redraw(rule().kind === "crossing" && points.length === 2 ? [point] : [...points, point]);
  });

  picture.node.classList.add("editing");
  const undo = button(t`Undo`, () => redraw(points.slice(0, -1)));
  const controls = html("div", { class: "bar" }, choice, undo, html("span", { class: "gap" }), restore, apply);
  showDialog(t`Zone or line on ${camera.name}`, help, picture.node, text, controls);
  redraw([]);
}
