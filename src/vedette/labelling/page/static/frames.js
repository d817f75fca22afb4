// The list of frames, in order of doubt or of time.

import { $, attempt, html } from "./common.js";

let frames = [];
let order = [];

export const pathOf = ({ number, name }, part = "") => `frames/${number}${part}?${new URLSearchParams({ name })}`;

// Takes what the server now says of a frame. Its place in the list stays until the next sorting.
export function update(frame, row) {
  Object.assign(frame, row);
  frame.node.dataset.kind = frame.kind;
  frame.node.lastChild.textContent = frame.kind === "unlabelled" ? frame.kind : `${frame.kind} · ${frame.boxes}`;
}

export function showTally() {
  $("#tally").textContent = `${frames.filter(({ kind }) => kind === "confirmed").length} of ${frames.length} confirmed`;
}

// Drafts wait for a person, so they come first. Frames of equal doubt stay in order of time.
function sort() {
  const urgency = ({ kind, doubt }) => ({ draft: 1e9, confirmed: -1 })[kind] ?? doubt ?? 0;
  order = $("#order").value === "time" ? frames : frames.toSorted((a, b) => urgency(b) - urgency(a));
  const nodes = new DocumentFragment();
  for (const { node } of order) nodes.append(node);
  $("#frames").replaceChildren(nodes);
}

export function setFrames(rows, open) {
  frames = rows.map((row, number) => {
    const frame = frames[number]?.name === row.name ? frames[number] : { number, name: row.name };
    frame.node ??= html("button", { click: attempt(() => open(frame)) },
      html("img", { alt: "", loading: "lazy", src: `api/${pathOf(frame, "/picture")}&small=true` }), html("span", {}, row.name), html("small"));
    update(frame, row);
    return frame;
  });
  sort();
  showTally();
}

export function markCurrent(frame) {
  $("#frames [aria-current]")?.removeAttribute("aria-current");
  frame.node.setAttribute("aria-current", true);
  frame.node.scrollIntoView({ block: "nearest", inline: "nearest" });
}

export const named = (name) => frames.find((frame) => frame.name === name) ?? order[0];
export const beside = (frame, step) => order[order.indexOf(frame) + step];

export function nextUnconfirmed(frame) {
  const place = order.indexOf(frame);
  return [...order.slice(place + 1), ...order.slice(0, place)].find(({ kind }) => kind !== "confirmed");
}

$("#order").addEventListener("change", ({ target }) => (sort(), target.blur()));
