// The cameras' tiles. A tile is green only while the state and the picture are both fresh.

import { $, ago, api, attempt, button, html, setText } from "./common.js";
import { armingOf, showArming } from "./arming.js";
import { closeDialog, showDialog } from "./dialog.js";
import { drawShape } from "./drawing.js";
import { t, word } from "./language.js";
import { Picture } from "./picture.js";
import { review } from "./review.js";
import { linkIsSlow, liveFrame } from "./transfers.js";

const FRESH = 5; // seconds that a picture counts as live, beyond the gap that the camera's `fps` sets
const OFF_SCREEN = 2; // seconds between the pictures of a tile that cannot be seen
const NEW_VIEW = ["moved", "dark", "veiled"]; // the faults that accepting the view can end
const [NARROWEST, LOWEST, GAP, BAR] = [250, 170, 8, 46]; // pixels of a tile, as in the style sheet
const now = () => performance.now() / 1000;
let tiles = new Map();

class Tile {
  taken = -Infinity; // when the picture on show was analysed, or earlier
  asked = -Infinity;
  interval = 0;

  constructor(name) {
    this.query = new URLSearchParams({ camera: name });
    this.picture = new Picture();
    [this.state, this.alarm, this.faults, this.off, this.age] = ["state", "alarmed", "faults", "off", "age"].map((style) => html("span", { class: style }));
    this.unmeasured = html("p", { class: "unmeasured" });
    this.accept = button(t`Accept this view`, () => this.confirmView(), "accept");
    this.picture.node.append(html("div", { class: "badges" }, this.state, this.alarm, this.faults, this.off), this.age, this.accept);
    const capture = async () => {
      const frame = await api(`captures?${this.query}`, "POST");
      await review(t`Missed on ${name}`, frame);
    };
    const miss = html("button", { "aria-label": t`Capture a miss`, click: attempt(capture) }, t`Capture`, html("span", { class: "rest" }, t` a miss`));
    this.arming = button(t`Rules`, () => showArming(this.camera));
    const tools = [miss, this.arming, button(t`Draw`, async () => drawShape(this.camera, await this.still()))];
    const bar = html("div", { class: "bar" }, html("h2", { title: name }, name), ...tools);
    this.node = html("article", { class: "camera" }, this.picture.node, this.unmeasured, bar);
  }

  // The camera's last picture at full size, for a dialog.
  async still() {
    const age = this.camera.age;
    const { image, size, interval } = await api(`frame?${this.query}`);
    const picture = await new Picture(image).loaded();
    if (age > FRESH + interval) picture.node.append(html("span", { class: "age" }, t`Picture from ${ago(age)}`));
    picture.node.classList.toggle("stale", age > FRESH + interval);
    picture.draw(size, () => this.camera.rules.map((rule) => picture.shape(rule)));
    return picture;
  }

  async confirmView() {
    const picture = await this.still();
    const accept = async () => {
      await api(`view?${this.query}`, "POST");
      closeDialog(t`This is now the camera's normal view.`);
    };
    showDialog(
      t`Accept the view of ${this.camera.name}?`,
      html("p", {}, t`The camera will take this view as normal. Check that the picture is clear, and that the zones and lines still lie where they should. If they do not, correct them with Draw first.`),
      picture.node,
      html("div", { class: "bar" }, button(t`Cancel`, () => closeDialog()), html("span", { class: "gap" }), button(t`Accept as normal`, accept, "primary")),
    );
  }

  // `asked` is when the state was asked for.
  update(camera, alarms, asked) {
    const ofRule = (alarm) => alarm.camera === camera.name && camera.rules.some(({ name }) => name === alarm.rule);
    Object.assign(this, { camera, known: true, alarmed: alarms.some(ofRule), analysed: asked - (camera.age ?? Infinity) });
    if (!camera.frames) this.taken = -Infinity; // what is on show is from before a restart
    this.show();
    if (this.needsPicture()) this.fetchPicture();
  }

  show() {
    const { state, faults, unmeasured } = this.camera;
    const age = now() - this.taken;
    const live = this.known && age <= FRESH + this.interval && state !== "offline" && !faults.includes("frozen");
    const doubt = ["normal", "disarmed"].includes(state) && (faults.length ? "uncertain" : !live && "no live picture");
    const shown = this.known ? doubt || state : "unknown";
    this.node.dataset.state = shown;
    this.node.classList.toggle("in-alarm", this.known && this.alarmed);
    this.picture.node.classList.toggle("stale", !live);
    setText(this.state, word(shown));
    setText(this.alarm, this.known && this.alarmed && shown !== "abnormal" ? t`alarm` : "");
    setText(this.faults, this.known ? faults.map(word).join(", ") : "");
    const off = this.camera.rules.filter(({ armed }) => armed === false).map((rule) => `${rule.name}: ${armingOf(rule)}`);
    setText(this.off, this.known ? off.join("; ") : "");
    this.arming.hidden = !this.camera.rules.length;
    const old = Number.isFinite(age) ? t`Picture from ${ago(age)}` : t`Old picture`;
    setText(this.age, !this.picture.size ? t`No picture` : live ? "" : age > FRESH ? old : t`Not live`);
    setText(this.unmeasured, unmeasured.length ? t`Model not validated on: ${unmeasured.join(", ")}` : "");
    this.accept.hidden = !this.known || !faults.some((fault) => NEW_VIEW.includes(fault));
  }

  get version() {
    return JSON.stringify([this.camera.frames, this.camera.rules]);
  }

  get onScreen() {
    const [tile, view] = [this.node, $("main")].map((node) => node.getBoundingClientRect());
    return !$("main").inert && tile.bottom > view.top && tile.top < view.bottom;
  }

  needsPicture() {
    if (this.busy || this.shown === this.version || !this.camera.frames || $("#live").hidden || document.hidden) return false;
    return this.onScreen || !this.picture.size || (!linkIsSlow() && now() - this.asked > OFF_SCREEN);
  }

  async fetchPicture() {
    let camera, version, analysed;
    const starting = () => ({ camera, version, analysed } = this);
    const side = Math.max(this.picture.node.clientWidth, this.picture.node.clientHeight) * devicePixelRatio;
    Object.assign(this, { busy: true, asked: now() });
    try {
      const { image, size, detections, interval } = await liveFrame(this.camera.name, { side, starting, cameras: tiles.size });
      this.picture.image.src = image;
      await this.picture.loaded();
      const resized = String(size) !== String(this.picture.size);
      this.picture.draw(size, () => [
        ...camera.rules.map((rule) => this.picture.shape(rule)),
        ...detections.map((found) => this.picture.box(found, camera.classes)),
      ]);
      Object.assign(this, { shown: version, taken: analysed, interval });
      if (resized) layOut();
    } catch {
      this.shown = undefined; // the next state tries again
    }
    this.busy = false;
    this.show();
  }
}

// Chooses the number of columns that gives the largest pictures with every tile in view. If none does, they scroll.
function layOut() {
  const { clientWidth: width, clientHeight: height } = $("#live");
  if (!tiles.size || !width) return;
  const ratio = Math.min(...[...tiles.values()].map(({ picture: { size } }) => (size ? size[0] / size[1] : 16 / 9)));
  const most = Math.min(Math.max(Math.floor((width + GAP) / (NARROWEST + GAP)), 1), tiles.size);
  const layouts = Array.from({ length: most }, (_, index) => {
    const [columns, rows] = [most - index, Math.ceil(tiles.size / (most - index))];
    const natural = ((width + GAP) / columns - GAP) / ratio + BAR;
    const row = Math.min(natural, (height + GAP) / rows - GAP);
    return { columns, natural, row, fits: row >= Math.min(natural, LOWEST) };
  });
  const [best] = layouts.filter(({ fits }) => fits).sort((a, b) => b.row - a.row);
  $("#live").style.setProperty("--columns", (best ?? layouts[0]).columns);
  $("#live").style.setProperty("--row", `${Math.floor(best?.row ?? Math.min(layouts[0].natural, height))}px`);
}
new ResizeObserver(layOut).observe($("#live"));

export function showCameras(cameras, alarms, asked) {
  const names = cameras.map(({ name }) => name);
  if (JSON.stringify(names) !== JSON.stringify([...tiles.keys()])) {
    tiles = new Map(names.map((name) => [name, tiles.get(name) ?? new Tile(name)]));
    $("#live").replaceChildren(...[...tiles.values()].map((tile) => tile.node));
    layOut();
  }
  for (const camera of cameras) tiles.get(camera.name).update(camera, alarms, asked);
}

export function showCamerasUnknown() {
  for (const tile of tiles.values()) Object.assign(tile, { known: false, shown: undefined }).show();
}

// Pictures grow old whether or not anything arrives.
setInterval(() => tiles.forEach((tile) => tile.show()), 250);
