// Pictures share the link with the state, which must never wait long behind them.
// So only two are under way at once, and live ones are as small as the link needs.

import { api, html } from "./common.js";

const LANES = 2;
const SIDES = [240, 320, 480, 640, 960]; // pixels
const LONGEST = 600; // milliseconds that one live picture should take at most
const ROUND = 2000; // and that one picture of every camera should
const PATIENCE = 5000;
const waiting = [];
let running = 0;
let level = 1;

async function inTurn(job) {
  if (running < LANES) running++;
  else await new Promise((resolve) => waiting.push(resolve));
  try {
    return await job();
  } finally {
    if (waiting.length) waiting.shift()();
    else running--;
  }
}

export const linkIsSlow = () => level < 2;

// `side` is the size that the screen could use, and `cameras` the number that share the link.
// `starting` is called as the request leaves the queue.
export const liveFrame = (camera, { side, cameras, starting }) => inTurn(async () => {
  const [start, used] = [performance.now(), level];
  const query = new URLSearchParams({ camera, side: Math.min(SIDES[used], SIDES.find((one) => one >= side) ?? Infinity) });
  const budget = Math.min(LONGEST, (ROUND * LANES) / cameras);
  starting();
  try {
    const frame = await api(`frame?${query}`, "GET", undefined, { timeout: PATIENCE });
    if (performance.now() - start < budget / 3 && level === used) level = Math.min(used + 1, SIDES.length - 1);
    return frame;
  } finally {
    const overrun = (performance.now() - start) / budget;
    if (overrun > 1) level = Math.max(Math.min(level, used - Math.ceil(Math.log2(overrun))), 0);
  }
});

// A snapshot is written a moment after its event, so a missing one is asked for again.
async function load(image, source, pause = 500) {
  const loaded = await inTurn(() => new Promise((resolve) => {
    image.onload = image.onerror = ({ type }) => resolve(type === "load");
    image.src = source;
    setTimeout(resolve, PATIENCE);
  }));
  if (loaded) return;
  image.removeAttribute("src");
  if (image.isConnected) setTimeout(load, pause, image, source, Math.min(2 * pause, 60000));
}

const inView = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    inView.unobserve(target);
    load(target, target.dataset.source);
  }
});

// A small copy of an event's snapshot, fetched once it is on the screen.
export function thumbnail(id, side = 160) {
  const image = html("img", { class: "thumbnail", alt: "", "data-source": `api/media/${id}/thumbnail.jpg?side=${side}` });
  inView.observe(image);
  return image;
}
