// One panel of curves against epochs, drawn at the size that it has on the screen.

const EDGE = { left: 54, right: 10, top: 26 };
const INK = "#222222";

function plain(value, digits = 3) {
  if (value === Infinity) return "∞";
  const rounded = Number(value.toPrecision(digits));
  return rounded !== 0 && (rounded < 1e-3 || rounded >= 1e6) ? rounded.toExponential() : String(rounded);
}

function add(parent, tag, attributes, text = "") {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function finiteRange(...curves) {
  let [low, high] = [Infinity, -Infinity];
  for (const curve of curves) {
    for (const value of curve) if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return [low, high];
}

function linearTicks(low, high, most) {
  const decade = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = decade * [1, 2, 5, 10].find((factor) => (high - low) / (decade * factor) <= most);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

function logTicks(low, high, most) {
  const decades = [];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power++) decades.push(10 ** power);
  const within = (factors) =>
    decades.flatMap((decade) => factors.map((factor) => factor * decade)).filter((tick) => tick >= low && tick <= high);
  const ticks = [[1, 2, 5], [1, 3]].map(within).find((found) => found.length <= most) ?? within([1]);
  return ticks.filter((_, index) => index % Math.ceil(ticks.length / most) === 0);
}

// A scale has its ticks, and gives a value's place from 0 to 1.
function scaleOf(low, high, warp, ticks, isLog) {
  return { ticks, isLog, place: (value) => (warp(value) - warp(low)) / (warp(high) - warp(low)) };
}

function errorScale(curve) {
  let [low, high] = finiteRange(curve.training, curve.validation);
  if (low > 0 && high > 6 * low) return scaleOf(low / 1.1, high * 1.1, Math.log, logTicks(low, high, 6), true);
  const room = high - low > 1e-4 * high ? 0.06 * (high - low) : 0.05 * high || 1;
  [low, high] = [Math.max(0, low - room), high + room];
  return scaleOf(low, high, (value) => value, linearTicks(low, high, 5), false);
}

// Logarithmic, but straight near 0, where GL spends much of its time.
function ruleScale(...curves) {
  const high = 1.2 * Math.min(Math.max(finiteRange(...curves)[1], 1), 1e9);
  const decades = Array.from({ length: Math.floor(Math.log10(high)) + 2 }, (_, index) => 10 ** (index - 1));
  const ticks = decades.filter((_, index) => index % Math.ceil(decades.length / 6) === 0);
  return scaleOf(0, high, (value) => Math.asinh(value / 0.05), [0, ...ticks], true);
}

// The first, lowest, highest and last point of each pixel column, so that no spike is lost.
function outline(epochs, values, x, y) {
  const columns = new Map();
  values.forEach((value, look) => {
    if (Number.isNaN(value)) return;
    const [column, down] = [Math.round(x(epochs[look])), y(value)];
    const [first, top, bottom] = columns.get(column) ?? [down, down, down];
    columns.set(column, [first, Math.min(top, down), Math.max(bottom, down), down]);
  });
  const points = [...columns].flatMap(([column, downs]) => downs.map((down) => `${column},${down.toFixed(1)}`));
  return points.length ? `M${points.join(" ")}` : "";
}

function drawKey(svg, entries) {
  let left = svg.clientWidth < 480 ? 0 : EDGE.left;
  for (const { name, colour, symbol } of entries) {
    if (colour) add(svg, "path", { d: `M${left},12h18`, stroke: colour, "stroke-width": 2 });
    const label = add(svg, "text", { x: symbol ? left : left + 22, y: 16 }, symbol ? `${symbol} ${name}` : name);
    left = Number(label.getAttribute("x")) + label.getComputedTextLength() + 12;
  }
}

// `dots` are { look, value, name, isHollow }. Only the lower panel names the epochs.
function drawPanel(svg, { height, epochs, scale, axis, lines, dots = [], stop, namesEpochs = false }) {
  const [right, end] = [svg.clientWidth - EDGE.right, epochs.at(-1)];
  const bottom = height - (namesEpochs ? 38 : 6);
  const x = (epoch) => EDGE.left + (epoch / end) * (right - EDGE.left);
  const y = (value) => bottom - Math.min(scale.place(value), 1) * (bottom - EDGE.top);
  svg.replaceChildren();
  svg.setAttribute("height", height);

  if (stop >= 0) {
    const [left, height] = [Math.min(x(epochs[stop]), right), bottom - EDGE.top];
    add(svg, "rect", { x: left, y: EDGE.top, width: right - left, height, fill: "#f1f3f5" });
  }
  for (const tick of scale.ticks) {
    add(svg, "path", { d: `M${EDGE.left},${y(tick)}H${right}`, stroke: "#e1e4e8" });
    add(svg, "text", { x: EDGE.left - 5, y: y(tick) + 4, "text-anchor": "end" }, plain(tick, 6));
  }
  add(svg, "path", { d: `M${EDGE.left},${EDGE.top}V${bottom}H${right}`, stroke: "#666666" });
  const sideways = { transform: `translate(11,${(EDGE.top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" };
  add(svg, "text", sideways, axis + (scale.isLog ? ", log scale" : ""));
  for (const tick of linearTicks(0, end, Math.max(3, Math.floor((right - EDGE.left) / 60)))) {
    add(svg, "path", { d: `M${x(tick)},${bottom}v4`, stroke: "#666666" });
    const anchor = x(tick) > right - 6 ? "end" : "middle";
    if (namesEpochs) add(svg, "text", { x: x(tick), y: bottom + 17, "text-anchor": anchor }, plain(tick, 6));
  }
  if (namesEpochs) add(svg, "text", { x: x(end / 2), y: height - 4, "text-anchor": "middle" }, "Epochs");

  for (const { values, colour } of lines) {
    add(svg, "path", { class: "curve", d: outline(epochs, values, x, y), stroke: colour, "stroke-width": 1.5 });
  }
  if (stop >= 0) {
    const left = x(epochs[stop]);
    add(svg, "path", { class: "stop-line", d: `M${left},${EDGE.top}V${bottom}`, stroke: INK, "stroke-width": 1.5 });
    const side = left > right - 40 ? { x: left - 4, "text-anchor": "end" } : { x: left + 4 };
    add(svg, "text", { ...side, y: EDGE.top + 12, style: `fill:${INK};font-weight:600` }, "stop");
  }
  for (const { look, value, isHollow } of dots) {
    const paint = isHollow ? { r: 6.5, fill: "none", stroke: INK } : { r: 3.5, fill: INK };
    add(svg, "circle", { cx: x(epochs[look]), cy: y(value), ...paint });
  }
  drawKey(svg, [...lines, ...dots.map(({ name, isHollow }) => ({ name, symbol: isHollow ? "○" : "●" }))]);
}
