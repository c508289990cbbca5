"""Proben1's .dt format: seven `key=value` lines, then one example a line, inputs first."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd

from fairtrial.errors import UserError
from fairtrial.tables.dataset import Dataset

COUNT_KEYS = ("training_examples", "validation_examples", "test_examples")
HEADER_KEYS = ("bool_in", "real_in", "bool_out", "real_out", *COUNT_KEYS)

NumberedLines = list[tuple[int, str]]


def read_dt(path: str) -> Dataset:
    lines = _read_lines(path)
    header_length = next((index for index, (_, line) in enumerate(lines) if "=" not in line), len(lines))
    header = _parse_header(path, lines[:header_length])
    input_count = header["bool_in"] + header["real_in"]
    output_count = header["bool_out"] + header["real_out"]
    if not input_count or not output_count:
        raise UserError(f"{path} declares {input_count} inputs and {output_count} outputs. It needs one of each.")

    examples = _parse_examples(path, lines[header_length:], input_count, output_count)
    counts = [header[key] for key in COUNT_KEYS]
    if len(examples) != sum(counts):
        raise UserError(
            f"{path} holds {len(examples)} examples, but its header promises {' + '.join(map(str, counts))} = "
            f"{sum(counts)}. The file is incomplete, or the header needs correcting."
        )

    outputs = examples[:, input_count:].copy()
    target, classes = _decode(outputs)
    notes = []
    if not classes and header["bool_out"]:
        notes.append("The header declares boolean outputs, but their values do not code classes: read as regression.")
    if not classes and output_count > 1:
        notes.append(f"Of the {output_count} outputs, a model study predicts the first; an optimiser study fits all.")
    return Dataset(
        table=pd.DataFrame(examples[:, :input_count], columns=[f"input_{at + 1}" for at in range(input_count)]),
        target=target,
        target_name="class" if classes else "output_1",
        task="classification" if classes else "regression",
        classes=classes,
        outputs=outputs,
        counts=counts,
        notes=notes,
    )


def _decode(outputs: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The target and its classes, if any. The values decide: hearta declares a boolean output, and has five levels."""
    width = outputs.shape[1]
    are_bits = np.isin(outputs, (0, 1)).all()
    if are_bits and width > 1 and (outputs.sum(axis=1) == 1).all():
        return outputs.argmax(axis=1).astype(np.float64), [f"output_{number}" for number in range(1, width + 1)]
    return outputs[:, 0].copy(), ["0", "1"] if are_bits and width == 1 else []


def _read_lines(path: str) -> NumberedLines:
    try:
        content = Path(path).read_bytes()
        text = content.decode("utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not a .dt file: it is not plain text.") from error
    return [(number, line.strip()) for number, line in enumerate(re.split(r"\r*\n|\r", text), 1) if line.strip()]


def _parse_header(path: str, lines: NumberedLines) -> dict[str, int]:
    header: dict[str, int] = {}
    for number, line in lines:
        key, _, value = (part.strip() for part in line.partition("="))
        if key not in HEADER_KEYS:
            raise UserError(f"{path}, line {number}: '{key[:40]}' is not one of {', '.join(HEADER_KEYS)}.")
        if key in header:
            raise UserError(f"{path}, line {number}: {key} is given twice.")
        if not re.fullmatch(r"[0-9]{1,12}", value):
            raise UserError(f"{path}, line {number}: {key} must be a whole number, not '{value[:40]}'.")
        header[key] = int(value)
    if absent := [key for key in HEADER_KEYS if key not in header]:
        raise UserError(f"{path} lacks {', '.join(absent)}. A .dt file starts with seven key=value lines.")
    return header


def _parse_examples(path: str, lines: NumberedLines, input_count: int, output_count: int) -> np.ndarray:
    if not lines:
        raise UserError(f"{path} has a header but no examples.")
    examples = []
    for number, line in lines:
        words = line.split()
        if len(words) != input_count + output_count:
            raise UserError(
                f"{path}, line {number}: {len(words)} values, but the header declares "
                f"{input_count} inputs and {output_count} outputs."
            )
        examples.append([_parse_number(path, number, word) for word in words])
    return np.array(examples, dtype=np.float64)


def _parse_number(path: str, line_number: int, word: str) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise UserError(
            f"{path}, line {line_number}: '{word[:40]}' is not a finite number. A .dt file has no missing values."
        )
    return value
