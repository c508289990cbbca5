// One panel of curves, drawn at the size that it has on the screen.

const EDGE = { left: 46, right: 16, top: 18 };
const INK = "#222222";
const LABEL_GAP = 15;

// Significant digits. Very large and very small numbers get a power of ten.
function plain(value, digits = 3, largest = 1e6) {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "–" : "∞";
  const rounded = Number(value.toPrecision(digits));
  if (rounded === 0 || (rounded >= 1e-3 && rounded < largest)) return rounded.toLocaleString("en", { maximumFractionDigits: 20 });
  const [factor, power] = rounded.toExponential().split("e");
  const raised = power.replace(/./g, (sign) => ({ "+": "", "-": "⁻" })[sign] ?? "⁰¹²³⁴⁵⁶⁷⁸⁹"[sign]);
  return `${factor === "1" ? "" : `${factor}×`}10${raised}`;
}

function add(parent, tag, attributes, text = "") {
  const element = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

const sortedFinite = (...curves) => Float64Array.from(curves.flatMap((curve) => [...curve].filter(Number.isFinite))).sort();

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

// A scale has its ticks, and gives a value's place from 0 to 1. What lies beyond is placed at the edge.
function scaleOf(low, high, warp, ticks, isLog) {
  const place = (value) => (warp(Math.min(Math.max(value, low), high)) - warp(low)) / (warp(high) - warp(low));
  return { ticks, isLog, place };
}

const linearScale = (low, high, most) => scaleOf(low, high, (value) => value, linearTicks(low, high, most), false);
const logScale = (low, high, most) => scaleOf(low, high, Math.log, logTicks(low, high, most), true);

// An error that vanishes or explodes must not flatten the `main` curves. `remarks` say what the scale leaves out.
function errorScale(main, others) {
  const [usual, all] = [sortedFinite(...main), sortedFinite(...main, ...others)];
  if (!usual.length) return { ...linearScale(0, 1, 5), remarks: [] };
  const middle = usual[usual.length >> 1];
  const start = Math.max(middle, ...main.map((curve) => curve.find(Number.isFinite) ?? 0)) || all.at(-1);
  const floor = Number(Math.max(middle / 100, start / 1e5).toPrecision(1));
  const ceiling = Number((100 * start).toPrecision(1));
  const [low, high] = [Math.max(all[0], floor), Math.min(all.at(-1), ceiling)];
  const remarks = [
    all[0] < low && `Errors below ${plain(low)} are drawn at the lower edge.`,
    all.at(-1) > high && `Errors above ${plain(high)} are drawn at the upper edge.`,
  ].filter(Boolean);
  if (low > 0 && high > 6 * low) return { ...logScale(all[0] < low ? low : low / 1.1, high * 1.1, 6), remarks };
  const room = high - low > 1e-4 * high ? 0.06 * (high - low) : 0.05 * high || 1;
  return { ...linearScale(Math.max(0, low - room), high + room, 5), remarks };
}

// The first, lowest, highest and last point of each pixel column, so that no spike is lost.
function outline(along, values, x, y) {
  const columns = new Map();
  values.forEach((value, look) => {
    if (Number.isNaN(value)) return;
    const [column, down] = [Math.round(x(along[look])), y(value)];
    const [first, top, bottom] = columns.get(column) ?? [down, down, down];
    columns.set(column, [first, Math.min(top, down), Math.max(bottom, down), down]);
  });
  return [...columns].flatMap(([column, downs]) => downs.map((down) => `${column},${down.toFixed(1)}`));
}

function writeKey(key, axis, lines, dots) {
  key.replaceChildren();
  add(key, "strong", {}, axis);
  for (const { name, colour, dashes } of lines) {
    const style = `border-top: 2px ${dashes ? "dashed" : "solid"} ${colour}`;
    add(key, "span", {}, name).prepend(add(key, "i", { style }));
  }
  for (const { name, isHollow } of dots) add(key, "span", {}, `${isHollow ? "○" : "●"} ${name}`);
}

// Returns the left edge, which leaves room for the widest label.
function drawLevels(svg, scale, y, right, leastLeft) {
  const ticks = [];
  for (const tick of scale.ticks) if (!ticks.length || y(ticks.at(-1)) - y(tick) >= LABEL_GAP) ticks.push(tick);
  const labels = ticks.map((tick) => add(svg, "text", { y: y(tick) + 4, "text-anchor": "end" }, plain(tick, 6, 1e4)));
  const left = Math.max(leastLeft, ...labels.map((label) => label.getComputedTextLength() + 7));
  for (const label of labels) label.setAttribute("x", left - 5);
  for (const tick of ticks) add(svg, "path", { d: `M${left},${y(tick)}H${right}`, stroke: "#e1e4e8" });
  return left;
}

// `panel` holds a .key and an svg. `lines` are { name, values, colour, dashes, low, high }, with a value for each of
// `along`; `dots` are { name, look, value, isHollow }. Returns the left edge, for a panel below to line up with.
function drawPanel(panel, { width, height, along, across, scale, axis, lines, dots = [], stop = -1, below, leastLeft }) {
  const svg = panel.querySelector("svg");
  const [right, bottom] = [width - EDGE.right, height - (below ? 38 : 8)];
  const y = (value) => bottom - scale.place(value) * (bottom - EDGE.top);
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  const left = drawLevels(svg, scale, y, right, leastLeft ?? EDGE.left);
  const x = (value) => left + across.place(value) * (right - left);

  add(svg, "path", { d: `M${left},${EDGE.top}V${bottom}H${right}`, stroke: "#666666" });
  for (const tick of across.ticks) {
    add(svg, "path", { d: `M${x(tick)},${bottom}v4`, stroke: "#666666" });
    const anchor = x(tick) > right - 6 && tick >= 1e3 ? "end" : "middle";
    if (below) add(svg, "text", { x: x(tick), y: bottom + 18, "text-anchor": anchor }, plain(tick, 6, across.isLog ? 1e4 : 1e6));
  }
  if (below) add(svg, "text", { x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }, below);

  for (const { low, high, colour } of lines.filter((line) => line.low)) {
    const points = [...outline(along, low, x, y), ...outline(along, high, x, y).reverse()];
    add(svg, "polygon", { points: points.join(" "), fill: colour, opacity: 0.14 });
  }
  for (const { values, colour, dashes = "" } of lines) {
    const paint = { stroke: colour, "stroke-width": 1.5, "stroke-dasharray": dashes };
    add(svg, "polyline", { class: "curve", points: outline(along, values, x, y).join(" "), ...paint });
  }
  if (stop >= 0) {
    const place = x(along[stop]);
    svg.prepend(add(svg, "rect", { x: place, y: EDGE.top, width: right - place, height: bottom - EDGE.top, fill: "#f1f3f5" }));
    add(svg, "path", { class: "stop-line", d: `M${place},${EDGE.top - 3}V${bottom}`, stroke: INK, "stroke-width": 1.5 });
    const centre = Math.min(Math.max(place, left + 14), width - 18);
    add(svg, "text", { class: "stop-name", x: centre, y: EDGE.top - 7, "text-anchor": "middle" }, "stop");
  }
  for (const { look, value, isHollow } of dots) {
    const paint = isHollow ? { r: 6.5, fill: "none", stroke: INK } : { r: 3.5, fill: INK };
    add(svg, "circle", { cx: x(along[look]), cy: y(value), ...paint });
  }
  writeKey(panel.querySelector(".key"), axis + (scale.isLog ? ", log scale" : ""), lines, dots);
  return left;
}
