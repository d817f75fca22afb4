// A picture with boxes, zones and lines over it, in the camera's own pixels.

import { html, svg } from "./common.js";

const colour = (index) => `hsl(${(47 + Math.max(index, 0) * 137.5) % 360} 100% 70%)`;

export class Picture {
  constructor(source) {
    this.image = html("img", { alt: "", src: source ?? false });
    this.layer = svg("svg", { preserveAspectRatio: "none" });
    this.node = html("div", { class: "picture" }, this.image, this.layer);
  }

  // Picture pixels per screen pixel, so that text and handles keep their size on a phone.
  get unit() {
    return this.size[0] / (this.node.clientWidth || 800);
  }

  pointOf(event) {
    const area = this.layer.getBoundingClientRect();
    const shares = [(event.clientX - area.x) / area.width, (event.clientY - area.y) / area.height];
    return shares.map((share, axis) => Math.min(Math.max(share, 0), 1) * this.size[axis]);
  }

  text(content, x, y, fill, anchor = "start") {
    const height = 13 * this.unit;
    const place = { x, y: Math.min(Math.max(y, height), this.size[1] - height / 3) };
    return svg("text", { ...place, fill, "font-size": height, "text-anchor": anchor }, content);
  }

  box({ label, score, box: [left, top, right, bottom] }, classes, chosen) {
    const stroke = colour(classes.indexOf(label));
    const sides = { x: Math.min(left, right), y: Math.min(top, bottom), width: Math.abs(right - left), height: Math.abs(bottom - top) };
    return [
      svg("rect", { ...sides, stroke, class: chosen ? "chosen" : "" }),
      this.text(score ? `${label} ${score.toFixed(2)}` : label, sides.x, sides.y - 4 * this.unit, stroke),
    ];
  }

  shape({ name, kind, points, directions }) {
    if (!points.length) return [];
    const corners = points.map(([x, y]) => [x * this.size[0], y * this.size[1]]);
    const parts = [svg("polygon", { points: corners.join(" ") })];
    if (kind !== "crossing" || corners.length < 2) {
      return [...parts, this.text(name, corners[0][0] + 4 * this.unit, corners[0][1] + 15 * this.unit, "#7dd3fc")];
    }
    const [[x, y], [u, v]] = corners;
    const across = Math.abs(v - y) > Math.abs(u - x);
    const arrow = across ? (v > y ? "→" : "←") : u > x ? "↑" : "↓";
    return [...parts, this.text(`${name}: ${directions[0]} ${arrow}`, (x + u) / 2, (y + v) / 2, "#7dd3fc", "middle")];
  }

  handle([x, y]) {
    return svg("circle", { cx: x, cy: y, r: 6 * this.unit });
  }

  draw(size, parts) {
    this.size = size;
    this.layer.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
    this.layer.replaceChildren(...parts().flat());
  }
}
