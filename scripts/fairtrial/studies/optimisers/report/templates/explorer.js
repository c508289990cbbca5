// The explorer's controls and readout.

const root = document.getElementById("explorer");
const part = (selector) => root.querySelector(selector);
const control = (name) => part(`[name="${name}"]`);
const data = JSON.parse(part("script").textContent);
// α and k live here and not in the sliders, which would round the study's own values to their steps.
const state = { alpha: 0, k: 0, curve: null, trial: null, progress: null, strip: 0 };

const epochText = (epochs) => String(Number(epochs.toFixed(2)));

// Each list offers what goes with the choices before it, and keeps its own choice if it can.
function chosenTrial() {
  let trials = data.trials;
  for (const field of ["cell", "method", "trial"]) {
    const [list, before] = [control(field), control(field).value];
    const values = [...new Set(trials.map((trial) => String(trial[field])))];
    list.replaceChildren(...values.map((value) => new Option(value, value, false, value === before)));
    trials = trials.filter((trial) => String(trial[field]) === list.value);
  }
  return trials[0];
}

function loadCurve() {
  const source = control("source").value;
  for (const element of root.querySelectorAll("[data-for]")) element.hidden = element.dataset.for !== source;
  Object.assign(state, { curve: null, trial: source === "trial" ? chosenTrial() : null, strip: 0 });
  try {
    const stored = state.trial ?? data.shapes[source];
    state.curve = stored ? storedCurve(stored) : pastedCurve(control("pasted").value);
  } catch (error) {
    if (!(error instanceof BadColumns)) throw error;
    part(".problem").textContent = error.message;
  }
  part(".problem").hidden = state.curve !== null;
  part(".result").hidden = state.curve === null;
  update();
}

function update() {
  const { alpha, k, curve } = state;
  control("alphaText").value = String(alpha);
  control("kText").value = `${k} epoch${k === 1 ? "" : "s"}`;
  if (!curve) return;
  const strip = stripOf(k, curve.looksPerEpoch);
  if (strip !== state.strip) Object.assign(state, { strip, progress: trainingProgress(curve.training, strip) });
  const minProgress = control("fallback")?.checked ? data.rule.minProgress : null;
  const stop = firstStop(curve.loss, state.progress, alpha, minProgress);
  const last = curve.epochs.length - 1;
  const [kept, lowest] = [stop < 0 ? last : stop, last].map((look) => lowestUpTo(curve.validation, look));
  writeReadout(stop, kept, lowest);
  part(".remarks").textContent = remarks().join(" ");
  if (root.clientWidth) drawPanels(stop, kept, lowest);
}

function writeReadout(stop, kept, lowest) {
  const { epochs, validation, loss } = state.curve;
  const [end, cost] = [epochs.at(-1), validation[kept] - validation[lowest]];
  const threshold = state.alpha * state.progress[stop];
  const reason = () =>
    loss[stop] > threshold
      ? `GL ${plain(loss[stop])} > α·P ${plain(threshold)}`
      : `P ${plain(state.progress[stop])} < ${data.rule.minProgress}`;
  const texts = {
    stop: stop < 0 ? "never" : `epoch ${epochText(epochs[stop])}`,
    "stop-detail": stop < 0 ? `the curve ends at epoch ${epochText(end)}` : `of ${epochText(end)}; ${reason()}`,
    wasted: epochText((stop < 0 ? end : epochs[stop]) - epochs[kept]),
    "wasted-detail": `since the best, at epoch ${epochText(epochs[kept])}`,
    cost: cost ? `${plain(cost)} (+${plain((100 * cost) / validation[lowest])}%)` : "none",
    "cost-detail": cost
      ? `${plain(validation[kept], 4)} kept; ${plain(validation[lowest], 4)} at epoch ${epochText(epochs[lowest])}`
      : `${plain(validation[kept], 4)} is the curve's lowest`,
  };
  for (const [name, text] of Object.entries(texts)) part(`dd.${name}`).textContent = text;
  part(".readout").dataset.step = stop < 0 ? "" : stop + 1;
}

function remarks() {
  const { curve, trial, strip } = state;
  const fired = trial?.stopEpoch != null;
  const outcome = fired ? `fired at epoch ${epochText(trial.stopEpoch)}` : "never fired";
  return [
    strip === 1 && "The last k epochs hold one value only, so P is always 0.",
    strip >= curve.epochs.length && "The curve is no longer than k, so the rule is never tested.",
    trial && `In this trial, the study's own rule ${outcome}.`,
    fired && data.rule.endsRun && "That ended the run, so a later stop cannot be seen.",
    trial?.diverged && "The run diverged after its last recorded step.",
    trial?.isCut && `Only the first ${curve.epochs.length.toLocaleString("en")} recorded steps are on this page.`,
  ].filter(Boolean);
}

function drawPanels(stop, kept, lowest) {
  const { training, validation, epochs, loss } = state.curve;
  const threshold = state.progress.map((progress) => state.alpha * progress);
  const height = root.clientWidth < 480 ? 185 : 235;
  drawPanel(part("svg.errors"), {
    height, epochs, stop,
    scale: errorScale(state.curve),
    axis: state.trial ? "Error (%)" : "Error",
    lines: [
      { name: "training", values: training, colour: "#999999" },
      { name: "validation", values: validation, colour: "#004488" },
    ],
    dots: [
      { name: "kept", look: kept, value: validation[kept] },
      { name: "lowest", look: lowest, value: validation[lowest], isHollow: true },
    ],
  });
  drawPanel(part("svg.rule"), {
    height, epochs, stop,
    scale: ruleScale(loss, state.progress),
    axis: "GL, α·P",
    lines: [
      { name: "GL", values: loss, colour: "#004488" },
      { name: "α·P", values: threshold, colour: "#CC6600" },
    ],
    namesEpochs: true,
  });
}

function resetRule() {
  for (const name of ["alpha", "k"]) control(name).value = state[name] = data.rule[name];
  if (control("fallback")) control("fallback").checked = true;
  update();
}

control("alpha").max = Math.max(5, 2 * data.rule.alpha);
control("k").max = Math.max(30, Math.ceil(3 * data.rule.k));
for (const name of ["alpha", "k"]) {
  control(name).addEventListener("input", ({ target }) => {
    state[name] = target.valueAsNumber;
    update();
  });
}
for (const name of ["source", "cell", "method", "trial"]) control(name).addEventListener("change", loadCurve);
control("pasted").addEventListener("input", loadCurve);
control("fallback")?.addEventListener("change", update);
control("reset").addEventListener("click", resetRule);
window.addEventListener("resize", update);
resetRule();
loadCurve();
