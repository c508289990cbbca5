// What the page's interactive parts share. `root` is the part's element.

const part = (selector) => root.querySelector(selector);
const control = (name) => part(`[name="${name}"]`);
const data = JSON.parse(part('script[type="application/json"]').textContent);

const PAPER_WIDTH = 660;
let isPrinting = false;
const drawingWidth = () => (isPrinting ? PAPER_WIDTH : root.clientWidth);

function unpack(text) {
  const bytes = new DataView(Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer);
  return Float64Array.from({ length: bytes.byteLength / 4 }, (_, index) => bytes.getFloat32(4 * index, true));
}

// Fills a list, and returns its choice: `wanted` if that is on offer, or else the first.
function offer(name, values, wanted) {
  const options = [...new Set(values.map(String))].map((value) => new Option(value, value, false, value === wanted));
  control(name).replaceChildren(...options);
  return control(name).value;
}

// After Back, a browser would refill the controls without telling the script. So they have autocomplete="off",
// and the script itself brings back `choices`.
function keepAcrossVisits(choices) {
  const key = `${location.pathname}#${root.id}`;
  try {
    const storage = sessionStorage;
    addEventListener("pagehide", () => storage.setItem(key, JSON.stringify(choices)));
    if (performance.getEntriesByType("navigation")[0]?.type === "back_forward") {
      Object.assign(choices, JSON.parse(storage.getItem(key)));
    }
  } catch (error) {
    if (error.name !== "SecurityError") throw error; // a mail viewer may allow no storage
  }
}

function redrawWhenResized(draw) {
  let width = root.clientWidth;
  new ResizeObserver(() => {
    if (width !== (width = root.clientWidth)) requestAnimationFrame(draw);
  }).observe(root);
  for (const event of ["beforeprint", "afterprint"]) {
    addEventListener(event, () => {
      isPrinting = event === "beforeprint";
      draw();
    });
  }
}

// An apostrophe goes before text that a spreadsheet would run as a formula.
function downloadCsv(name, rows) {
  const quoted = (text) => `"${text.replace(/^(?=\t|\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
  const cell = (value) => (typeof value === "string" ? quoted(value) : Number.isFinite(value) ? value : "");
  const text = rows.map((row) => `${row.map(cell).join(",")}\n`).join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
}
