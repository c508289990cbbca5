// The rules of stopping.py, operation for operation, so that both stop at the same step.

const ratio = (numerator, denominator) => (numerator === denominator ? 1 : numerator / denominator);

function generalisationLoss(validation) {
  let lowest = Infinity;
  return validation.map((error) => 100 * (ratio(error, (lowest = Math.min(lowest, error))) - 1));
}

// In NumPy's order of additions. With round numbers GL can equal α·P, and then the last bit decides.
function sum(values, start, count) {
  if (count > 128) {
    const half = (count >> 4) << 3;
    return sum(values, start, half) + sum(values, start + half, count - half);
  }
  const blocked = count - (count % 8);
  const lane = (first) => {
    let total = 0;
    for (let index = first; index < blocked; index += 8) total += values[start + index];
    return total;
  };
  let total = lane(0) + lane(1) + (lane(2) + lane(3)) + (lane(4) + lane(5) + (lane(6) + lane(7)));
  for (let index = blocked; index < count; index++) total += values[start + index];
  return total;
}

function trainingProgress(training, strip) {
  return training.map((_, look) => {
    if (look < strip) return NaN;
    let lowest = Infinity;
    for (let index = look - strip + 1; index <= look; index++) if (training[index] < lowest) lowest = training[index];
    return 1000 * Math.max(ratio(sum(training, look - strip + 1, strip) / strip, lowest) - 1, 0);
  });
}

// Halves go to the even number, as in Python.
function stripOf(k, looksPerEpoch) {
  const looks = k * looksPerEpoch;
  return Math.max(1, looks % 1 === 0.5 ? 2 * Math.round(looks / 2) : Math.round(looks));
}

// At each look, the strips in a row at whose end the validation error had risen.
function risesInARow(validation, strip) {
  let rises = 0;
  return validation.map((error, look) => {
    if ((look + 1) % strip === 0 && look >= strip) rises = error > validation[look - strip] ? rises + 1 : 0;
    return rises;
  });
}

function lowestUpTo(errors, last) {
  let best = 0;
  for (let look = 1; look <= last; look++) if (errors[look] < errors[best]) best = look;
  return best;
}
