// Curves, from the page's data or from pasted text.

class BadColumns extends Error {}

function curveOf(training, validation, test = null, looksPerEpoch = 1, epochs = null) {
  epochs ??= training.map((_, look) => (look + 1) / looksPerEpoch);
  return { training, validation, test, epochs, looksPerEpoch, loss: generalisationLoss(validation) };
}

function storedCurve({ training, validation, test, epochs, looksPerEpoch }) {
  return curveOf(unpack(training), unpack(validation), test && unpack(test), looksPerEpoch, epochs && unpack(epochs));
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
  const columns = rows[0]?.cells.length === 3 ? [0, 1, 2] : [0, 1];
  for (const { cells, number } of rows) {
    const wanted = number === rows[0].number ? "two or three" : columns.length;
    if (cells.length !== columns.length) throw new BadColumns(`Line ${number} should have ${wanted} values, but has ${cells.length}.`);
    const bad = cells.find((cell) => !(isNumber(cell) && Number(cell) >= 0 && Number(cell) < Infinity));
    if (bad !== undefined) throw new BadColumns(`Line ${number}: “${bad}” is not a finite number of 0 or more.`);
  }
  if (rows.length < 2) throw new BadColumns("Paste two or three columns, with at least two lines of numbers.");
  return curveOf(...columns.map((column) => Float64Array.from(rows, ({ cells }) => Number(cells[column]))));
}
