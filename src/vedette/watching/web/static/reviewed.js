// The frames that have been reviewed, as a data set for each model, and those that can be brought back.

import { $, api, attempt, html, when } from "./common.js";
import { classesOf } from "./history.js";
import { t } from "./language.js";
import { Picture } from "./picture.js";
import { restore, review, unsaved } from "./review.js";
import { thumbnail } from "./transfers.js";

let shown;

function card({ id, camera, recorded, boxes, size, classes }, name, action) {
  const picture = new Picture();
  picture.image.replaceWith(thumbnail(id, 320));
  picture.draw(size, () => boxes.map((one) => picture.box(one, classes ?? classesOf(camera), false, false)));
  return html("button", { title: name, click: attempt(action) },
    picture.node, html("b", {}, camera || t`Unknown camera`), html("small", {}, recorded ? when(recorded) : t`Unknown time`));
}

const section = (bar, cards) => (cards.length ? [html("div", { class: "bar" }, ...bar), html("div", { class: "cards" }, ...cards)] : []);

function dataSet(model, frames) {
  const about = html("p", {}, html("b", {}, t`Reviewed frames for ${model}: ${frames.length}.`),
    " ", t`Unzip them on the training machine, and run`, " ", html("code", {}, "vedette train DATA FOLDER --model RUN"));
  const link = html("a", { class: "button primary", href: `api/reviews.zip?${new URLSearchParams({ model })}` }, t`Download data set`);
  return section([about, link], frames.map((one) => card(one, t`Edit the review`, () => review(t`Reviewed frame`, { id: one.id }))));
}

export async function showReviewed() {
  const [frames, discarded, edits] = await Promise.all([api("reviews"), api("reviews?discarded=true"), Object.values(unsaved())]);
  if (shown === (shown = JSON.stringify([frames, discarded, edits]))) return; // or the focus would be lost
  $("#gallery").replaceChildren(
    ...section([html("h2", {}, t`Not saved yet`)], edits.map((one) => card(one, t`Go on editing`, () => review(one.title, one)))),
    ...[...Map.groupBy(frames, ({ model }) => model)].flatMap(([model, own]) => dataSet(model, own)),
    ...(frames.length ? [] : [html("p", { class: "dim" }, t`No frame has been reviewed. Open an event, or capture a miss on a live view.`)]),
    ...section([html("h2", {}, t`Discarded: tap one to restore it`)], discarded.map((one) => card(one, t`Restore`, () => restore(one.id)))),
  );
}
