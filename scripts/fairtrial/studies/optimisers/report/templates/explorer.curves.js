// Curves, from the page's data or from pasted text.

class BadColumns extends Error {}

function unpack(text) {
  const bytes = new DataView(Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer);
  return Float64Array.from({ length: bytes.byteLength / 4 }, (_, index) => bytes.getFloat32(4 * index, true));
}

function curveOf(training, validation, looksPerEpoch = 1, epochs = null) {
  epochs ??= training.map((_, look) => (look + 1) / looksPerEpoch);
  return { training, validation, epochs, looksPerEpoch, loss: generalisationLoss(validation) };
}

function storedCurve(stored) {
  const epochs = stored.epochs ? unpack(stored.epochs) : null;
  return curveOf(unpack(stored.training), unpack(stored.validation), stored.looksPerEpoch, epochs);
}

// A comma parts the columns, unless something else does: then it is a decimal mark.
function cellsOf(line) {
  const cells = line.split(/\s*,\s+|\s+,\s*|[\s;]+/);
  return cells.length === 1 ? line.split(",") : cells.map((cell) => cell.replace(",", "."));
}

function pastedCurve(text) {
  const isNumber = (cell) => /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(cell);
  const lines = text.split("\n").map((line, index) => ({ cells: cellsOf(line.trim()), number: index + 1 }));
  const rows = lines.filter(({ cells }) => cells.join(""));
  const isHeading = ({ cells }) => !cells.some((cell) => isNumber(cell) || /^-?(nan|inf)/i.test(cell));
  if (rows.length && isHeading(rows[0])) rows.shift();
  for (const { cells, number } of rows) {
    if (cells.length !== 2) throw new BadColumns(`Line ${number} should have two values, but has ${cells.length}.`);
    const bad = cells.find((cell) => !(isNumber(cell) && Number(cell) >= 0 && Number(cell) < Infinity));
    if (bad !== undefined) throw new BadColumns(`Line ${number}: “${bad}” is not a finite number of 0 or more.`);
  }
  if (rows.length < 2) throw new BadColumns("Paste two columns, with at least two lines of numbers.");
  return curveOf(...[0, 1].map((column) => Float64Array.from(rows, ({ cells }) => Number(cells[column]))));
}
