import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fairtrial.cli.main import main
from support import PROJECT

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


def test_relative_differences_do_not_depend_on_a_datasets_unit(rank):
    rng = np.random.default_rng(0)
    errors = pd.DataFrame(rng.uniform(1, 2, (12, 2)), columns=["a", "b"]).rename(index="d{}".format)
    rescaled = errors.mul(10.0 ** rng.integers(-3, 4, 12), axis="index")

    def pair(table, *flags):
        text = table.rename_axis("dataset").to_csv()
        return rank(text, "--json", "--lower-is-better", "--margin=0.1", *flags)["pairs"][0]

    assert pair(rescaled, "--relative") == pair(errors, "--relative")
    assert pair(errors, "--relative")["p"] == pytest.approx(stats.wilcoxon(np.log(errors["a"] / errors["b"])).pvalue)
    assert pair(rescaled)["p"] != pair(errors)["p"]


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
        ("task,framework,result\nd,a,1\nd,b,2\ne,a,1\ne,b,3\n", [], "--method-column"),
        ("dataset,a,b\nd,0.5 ± 0.1,0.6 ± 0.1\ne,0.5,0.7\nf,0.4,0.3\ng,0.2,0.1\n", ["--header=1"], "'0.5 ± 0.1'"),
        (CLEAN, ["--method-column=score"], "three different columns"),
        (CLEAN, ["--baseline=A"], "The nearest is 'a'"),
        (CLEAN, ["--margin=nan"], "--margin must be"),
        (CLEAN, ["--decimal=x"], "--decimal cannot be"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "",
)
def test_refusals(rank, content, flags, message):
    assert message in rank(content, *flags, code=1)


def case(name):
    return (PROJECT / "tests" / "cases" / f"scores-{name}.csv").read_text()


def test_two_metrics_are_not_averaged(rank):
    assert "Column 'metric' has 'auc', 'logloss'" in rank(case("two-metrics"), code=1)
    assert "Column 'what' has" in rank(case("two-metrics").replace("metric", "what"), code=1)


def test_an_average_is_no_dataset(rank):
    answer = rank(case("average-row"), "--json")
    assert (answer["datasets"], answer["pairs"][0]["p"], answer["pairs"][0]["verdict"]) == (5, 0.0625, "undecided")
    assert "'Average'" in answer["warnings"][0]
    assert answer["ranks_differ"] is False
    assert "'Mittel' are the means of the others" in rank(case("average-row").replace("Average", "Mittel"))
    assert "Iman–Davenport's counts" in rank(case("average-row"))


def test_single_precision_breaks_no_tie(rank):
    rounded = pd.read_csv(io.StringIO(case("float32"))).round(2).to_csv(index=False)
    answer = rank(case("float32"), "--json")
    assert answer == rank(rounded, "--json")
    assert answer["pairs"][0]["p"] == pytest.approx(0.0508, abs=5e-5)


def test_scores_that_differ_in_late_digits_stay_apart(rank):
    assert rank(HEADER + "d,a,1.00000001\nd,b,1.00000002\n", "--json")["mean_ranks"] == {"b": 1, "a": 2}


def test_a_dataset_on_which_all_failed_is_left_out(rank):
    answer = rank(case("all-failed"), "--json")
    assert [answer["pairs"][0][key] for key in ("a", "verdict", "b")] == ["A", "worse", "B"]
    assert answer["datasets"] == 11
    assert "Left out 'd1'" in answer["warnings"][0]


def test_a_column_a_method(rank):
    answer = rank(case("wide"), "--json", "--baseline=A")
    assert answer["mean_ranks"] == pytest.approx({"C": 7 / 6, "B": 11 / 6, "A": 3})
    assert answer["win_rates"] == pytest.approx({"C": 11 / 12, "B": 7 / 12, "A": 0})
    assert answer["elo"]["C"] > answer["elo"]["B"] > answer["elo"]["A"] == 1000
    assert "Only C may be best" in rank(case("wide"))


@pytest.mark.parametrize(
    "content",
    [
        "name,a,b\nd1,0.5,0.75\nd2,0.25,0.3\nd3,1.5,0.9\nAvg. rank,1.67,1.33\n",
        ",dataset,a,b,mean\n0,d1,0.5,0.75,0.625\n1,d2,0.25,0.3,0.275\n2,d3,1.5,0.9,1.2\n",
        "dataset,a,b,remark\nd1,0.5,0.75,\nd2,0.25,0.3,checked\nd3,1.5,0.9,\n",
        "openml,a,b\n31,0.5,0.75\n37,0.25,0.3\n44,1.5,0.9\n",
        "Model,d1,d2,d3,Average\na,0.5,0.25,1.5,0.75\nb,0.75,0.3,0.9,0.65\n",
        "dataset,fold,a,b\n" + "".join(f"d1,{n},0.5,0.75\nd2,{n},0.25,0.3\nd3,{n},1.5,0.9\n" for n in (0, 1)),
    ],
    ids=["summary row", "index and summary column", "remarks", "numbered datasets", "a row a method", "folds"],
)
def test_wide_tables_as_people_have_them(rank, content):
    assert rank(content, "--json") | {"warnings": []} == rank(CLEAN, "--json")


def test_a_method_may_be_called_mean(rank):
    assert rank("dataset,a,b,mean\nd1,0.8,0.7,0\nd2,0.9,0.6,0\n", "--json")["mean_ranks"]["mean"] == 3


def test_columns_of_other_names(rank):
    assert "--dataset-column" in rank(case("other-names"), code=1)
    flags = ["--dataset-column=task", "--method-column=framework", "--score-column=result"]
    means = pd.read_csv(io.StringIO(case("other-names"))).pivot_table("result", "task", "framework")
    expected = means.rank(axis="columns", ascending=False).mean().to_dict()
    assert rank(case("other-names"), "--json", *flags)["mean_ranks"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("content", "flags", "code"),
    [
        (CLEAN.replace("\nd", "\nfold_"), [], 0),
        (CLEAN.replace("\nd", "\n"), [], 0),
        (CLEAN.replace("dataset", "fold"), ["--dataset-column=fold"], 0),
        (CLEAN.replace("d2", "d1").replace("d3", "d1"), [], 0),
        (CLEAN.replace("dataset", "fold"), [], 1),
        ("fold,a,b\n1,0.5,0.6\n2,0.4,0.7\n", [], 1),
    ],
    ids=["labels", "numbers", "flag", "one dataset", "long", "wide"],
)
def test_folds_get_a_pointer_to_verdict(rank, content, flags, code):
    assert "`fairtrial verdict`" in rank(content, *flags, code=code)
