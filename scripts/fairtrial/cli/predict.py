"""Predict for the rows of a table, with a model from `fairtrial refit`.

Loading a model runs code from its file, so use only one that you trust.
"""

import argparse
import csv
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from fairtrial.cli.flags import table_options_from
from fairtrial.cli.results_io import FORMATS, READING_FLAGS, warn
from fairtrial.config.table_options import TableOptions
from fairtrial.errors import UserError
from fairtrial.files import refuse_foreign, replacing, write_text
from fairtrial.wording import listed

if TYPE_CHECKING:
    from fairtrial.models.refitted import RefittedClassifier, RefittedRegressor

GUARDED = (
    "An apostrophe is written before {}, so that a spreadsheet does not run it as a formula. fairtrial's own commands "
    "take it off again, and a .parquet file has none."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", type=Path, help="such as model.joblib")
    parser.add_argument("file", metavar="FILE", type=Path, help=FORMATS)
    parser.add_argument("--to", metavar="FILE", type=Path, help="a .csv or .parquet file (default: print CSV)")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE even if it holds no predictions")
    reading = parser.add_argument_group("where the table is written otherwise than the training file")
    reading.add_argument("--missing", action="append", metavar="VALUE", help="a further value for a missing cell")
    reading.add_argument("--not-missing", action="append", metavar="VALUE", help="a value that is no missing cell")
    for key in (*READING_FLAGS, "day_first", "percent", "zone"):
        description = str(TableOptions.model_fields[key].description).partition(" By default")[0]
        reading.add_argument(f"--{key.replace('_', '-')}", help=description.replace("`", ""))
    parser.set_defaults(**dict.fromkeys(TableOptions.model_fields))


def run(arguments: argparse.Namespace) -> int:
    from fairtrial.analysis.tables import as_text, csv_text
    from fairtrial.tables.reading.new_rows import read_file
    from fairtrial.tables.reading.user_file import naming

    options, file, to = table_options_from(arguments), arguments.file.expanduser(), arguments.to
    to = to and to.expanduser()
    if to:
        refuse_foreign(to, _holds_predictions, arguments.overwrite)
    if to and to.suffix.lower() in (".xlsx", ".xls", ".ods", ".gz"):
        raise UserError(f"--to: predictions are written as .csv or .parquet, not {to.suffix}.")
    model = _load(arguments.model.expanduser())
    with naming(str(file)):
        rows, notes = read_file(file, model._rules, options)
    warn([*model.cautions_, *notes])
    try:
        table = model._table(rows)
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"The model fails on these rows: {type(error).__name__}: {error}") from error
    if to and to.suffix.lower() == ".parquet":
        with replacing(to) as scratch:
            table.to_parquet(scratch, index=False)
    elif to:
        write_text(to, csv_text(table))
    else:
        sys.stdout.write(csv_text(table))
    guarded = [name for name in table["prediction"].unique() if isinstance(name, str) and as_text(name) != name]
    if guarded and not (to and to.suffix.lower() == ".parquet"):
        warn([GUARDED.format(listed(guarded))])
    return 0


def _holds_predictions(path: Path) -> bool:
    """And nothing else: a column that the user has added makes it theirs."""
    import pyarrow.parquet as pq

    try:
        with path.open(encoding="utf-8", newline="") as lines:
            first, *others = (
                pq.read_schema(path).names if path.suffix.lower() == ".parquet" else next(csv.reader(lines))
            )
    except (ValueError, csv.Error):
        return False
    return first == "prediction" and len(others) != 1 and all(name.startswith("p_") for name in others)


def _load(path: Path) -> "RefittedClassifier | RefittedRegressor":
    import joblib

    from fairtrial.models.refitted import RefittedClassifier, RefittedRegressor

    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            model = joblib.load(path)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except OSError as error:
        raise UserError(f"Cannot read the model {path}: {error.strerror or error}.") from None
    except Exception:
        model = None
    if not isinstance(model, RefittedClassifier | RefittedRegressor) or not hasattr(model, "estimators_"):
        raise UserError(f"{path} is damaged, or is no model from `fairtrial refit`. The model comes before the table.")
    warn(dict.fromkeys(str(each.message) for each in caught or []))
    return model
