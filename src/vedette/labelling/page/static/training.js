// The Train button, its progress and its result.

import { $, api, attempt, setText } from "./common.js";

const POLL = 700; // milliseconds
const percent = (value) => (value == null ? "-" : (100 * value).toFixed(1));

function outcome({ error, run, scores, model_labelled, advice }) {
  if (!run) return error ?? "";
  const figures = `mAP50 ${percent(scores.map50)}, F1 ${percent(scores.f1)}`;
  const verdict = model_labelled
    ? `Agreement with unconfirmed labels: ${figures}. That is not accuracy. Confirm five frames or more for a true score.`
    : `On ${scores.images} confirmed frame${scores.images === 1 ? "" : "s"}: ${figures}.`;
  return [`${verdict} The model is in ${run}, and has labelled the rest.`, ...advice].join("\n");
}

// `finished` is called when a training has ended.
export function followTraining(finished) {
  let timer, running;
  async function poll() {
    const state = await api("training").catch(() => undefined);
    clearTimeout(timer);
    if (!state || state.running) timer = setTimeout(poll, POLL);
    if (!state) return;
    Object.assign($("#training progress"), { hidden: !state.running, value: state.done ?? 0 });
    $("#stop").hidden = !state.running;
    setText($("#result"), state.running ? `${state.stage}, ${Math.round(100 * state.done)}%. You can go on labelling.` : outcome(state));
    if (running && !state.running) finished();
    running = state.running;
  }

  const start = attempt(async () => {
    await api("training", "POST", { minutes: $("#training").minutes.valueAsNumber });
    running = true;
    await poll();
  });
  $("#training").addEventListener("submit", (event) => (event.preventDefault(), start()));
  $("#stop").addEventListener("click", attempt(() => api("training", "DELETE").then(poll)));
  return poll;
}
