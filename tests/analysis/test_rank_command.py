import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fairtrial.cli.main import main

HEADER = "dataset,method,score\n"
CLEAN = HEADER + "d1,a,0.5\nd1,b,0.75\nd2,a,0.25\nd2,b,0.3\nd3,a,1.5\nd3,b,0.9\n"


@pytest.fixture
def rank(tmp_path, capsys):
    def call(content, *flags, code=0):
        path = tmp_path / "scores.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        assert main(["rank", str(path), *flags]) == code
        out, err = capsys.readouterr()
        return json.loads(out, parse_constant=pytest.fail) if "--json" in flags else out + err

    return call


def test_json_agrees_with_scipy(rank):
    wide = pd.DataFrame(np.random.default_rng(0).normal([0, 0.5, 2], 1, (15, 3)), columns=list("abc"))
    text = (
        wide.rename_axis("dataset")
        .reset_index()
        .melt("dataset", var_name="method", value_name="score")
        .to_csv(index=False)
    )
    answer = rank(text, "--json")
    assert answer["mean_ranks"] == pytest.approx(wide.rank(axis="columns", ascending=False).mean().to_dict())
    assert answer["friedman_p"] == pytest.approx(stats.friedmanchisquare(*wide.T.to_numpy()).pvalue)
    for pair in answer["pairs"]:
        assert pair["p"] == pytest.approx(stats.wilcoxon(wide[pair["a"]], wide[pair["b"]]).pvalue)
    assert min(pair["p_holm"] for pair in answer["pairs"]) == 3 * min(pair["p"] for pair in answer["pairs"])
    reverse = rank(text, "--json", "--lower-is-better", "--baseline=a")
    assert reverse["mean_ranks"] == pytest.approx(wide.rank(axis="columns").mean().to_dict())
    assert [(pair["a"], pair["b"]) for pair in reverse["pairs"]] == [("b", "a"), ("c", "a")]
    assert reverse["pairs"][1]["verdict"] == "worse"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        "\ufeffMy results\n\n" + CLEAN.replace(HEADER, " Dataset , METHOD ,Score\n") + "\n\n",
        "".join(f"{c},{b},note,{a}\n" for a, b, c in (line.split(",") for line in CLEAN.splitlines())),
        CLEAN.replace("d1", "1.1").replace("d2", "1.10").replace("d3", "NA"),
    ],
    ids=["semicolons", "utf-16", "title and spaces", "other columns", "datasets like numbers"],
)
def test_files_as_people_save_them(rank, content):
    assert rank(content, "--json") | {"warnings": []} == rank(CLEAN, "--json")


def test_several_rows_are_averaged_and_told(rank):
    answer = rank(CLEAN + "d1,a,1.5\n", "--json")
    assert answer["mean_ranks"]["a"] == pytest.approx(4 / 3)
    assert "'a' has 2 rows on 'd1'" in answer["warnings"][0]


@pytest.mark.parametrize(("gap", "flags"), [("", []), ("NaN", []), ("inf", []), ("crash", ["--missing=crash"])])
def test_a_missing_score_comes_last(rank, gap, flags):
    answer = rank(CLEAN.replace("1.5", gap), "--json", *flags)
    assert answer["mean_ranks"] == {"b": 1, "a": 2}
    assert "A score is missing for 'a'" in answer["warnings"][-1]


@pytest.mark.parametrize(
    ("rows", "sentence"),
    [
        ("d,a,1\nd,b,2\n", "One dataset allows no test"),
        ("d,a,1\ne,a,2\n", "There is one method"),
        ("d,a,1\nd,b,1\ne,a,1\ne,b,1\n", "no more than chance"),
        ("d,a,1\nd,b,2\ne,a,1\ne,b,2\n", "no verdict is possible on fewer than 6 datasets"),
    ],
)
def test_degenerate_tables_get_a_sentence(rank, rows, sentence):
    text = rank(HEADER + rows)
    assert sentence in text
    assert "nan" not in text.lower()
    assert rank(HEADER + rows, "--json")["mean_ranks"]


def test_names_reach_the_terminal_as_text(rank):
    text = rank(CLEAN.replace(",a,", ",[bold]:smile:\x1b[2J,"))
    assert "[bold]:smile:\\x1b[2J" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", [], "empty"),
        (HEADER, [], "no rows"),
        (CLEAN.replace("score", "accuracy"), [], "no column 'score'"),
        ("dataset,method,score,Score\nd,a,1,2\nd,b,2,1\n", [], "Two columns are named 'score'"),
        (CLEAN.replace("0.3", "0.3 ± 0.1"), [], "line 5 is '0.3 ± 0.1'"),
        (CLEAN.replace("d2,b", "d2,"), [], "'method' is empty on line 5"),
        (CLEAN.replace("d2,b", "d2,B"), [], "no row for the method 'B' on the dataset 'd1'"),
        (HEADER + "d,a,\nd,b,\n", [], "No row has a score"),
        (HEADER + "".join(f"d,m{number},1\n" for number in range(201)), [], "at most 200"),
        (HEADER + "".join(f"d{n // 200},m{n % 200},1\n" for n in range(12_000)), [], "Give --baseline"),
        (CLEAN, ["--baseline=A"], "The nearest is 'a'"),
        (CLEAN, ["--margin=nan"], "--margin must be"),
        (CLEAN, ["--decimal=x"], "--decimal cannot be"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
def test_refusals(rank, content, flags, message):
    assert message in rank(content, *flags, code=1)
