"""Numbers and labels are read as they were meant, and sheets as they were chosen."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

from tauflow import DataError, read
from tauflow.cli import main
from tauflow.data.histories import read_history
from tauflow.data.layout import Layout
from tauflow.data.live import read_live
from tauflow.data.reading import read_labelled


def amounts(columns, cells, separator="\t", **options):
    path = columns(f"t{separator}y", range(len(cells)), cells, separator=separator)
    return read(path, **options)[0]


@pytest.mark.parametrize(
    "cells",
    [
        ["1,234.5", "-12,000", "7"],
        ["1.234,5", "-12.000", "7"],
        ["1 234,5", "-12 000", "7"],
        ["1\u202f234.5", "\u221212\xa0000", "\uff17"],
        ["1'234.50", "-12'000.00", "7.00"],
        ["$1,234.50", "($12,000)", "$7"],
        ["£1,234.50", "-£12,000", "£ 7"],
        ["R$ 1.234,50", "R$ -12.000,00", "R$ 7,00"],
        ["1.234,50 €", "12.000,00- €", "7,00 €"],
        ["CHF 1\u2019234.50", "CHF-12\u2019000.00", "CHF\xa07.00"],
        ["1.234,50 EUR", "-12.000 EUR", "7EUR"],
    ],
    ids=ascii,
)
@pytest.mark.parametrize("separator", "\t;")
def test_amounts_with_one_reading(columns, cells, separator):
    assert amounts(columns, cells, separator).signals[:, 0].tolist() == [1234.5, -12000, 7]


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1,250", "1,000,000"], {}, [1250, 1e6]),
        (["1,250", "12,34,567"], {}, [1250, 1234567]),
        (["1,250", "980"], {}, [1250, 980]),
        (["$1,251", "$2,001"], {}, [1251, 2001]),
        (["1,251", "2,001"], {"decimal": "."}, [1251, 2001]),
        (["1.251", "2.001"], {"decimal": ","}, [1251, 2001]),
        (["1.251", "2.001"], {}, [1.251, 2.001]),
        (["2.241 €", "987 €"], {}, [2241, 987]),
        (["2,241 €", "987 €"], {"separator": ";"}, [2241, 987]),
        (["2.241 €", "1.000.000 €"], {}, [2241, 1e6]),
        (["2.241 €", "2.280 €"], {"decimal": ","}, [2241, 2280]),
        (["$3.459", "$3.501"], {"decimal": "."}, [3.459, 3.501]),
        (["$1.459", "$0.981"], {}, [1.459, 0.981]),
        (["980", "981"] * 150 + ["1,250"], {}, [980, 981] * 150 + [1250]),
    ],
)
def test_what_settles_three_digits_after_a_mark(columns, cells, options, values):
    assert amounts(columns, cells, **options).signals[:, 0].tolist() == values


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,251", "2,001"], "decimals or thousands"),
        (["1.5", "2.5", "3,5"], "'3,5' in line 4, whose decimal mark"),
        (["0,125", "1,375", "2.625"], "both commas and points"),
        (["$1", "€2"], "another currency"),
        (["USD 1", "EUR 2"], "another currency"),
        (["12PSI", "13PSI"], "is a unit"),
        (["12€50", "13€10"], "not a number"),
        (["-1", "(2)", "3"], "brackets and by signs"),
        (["1", "12,34.5", "2"], "not a number"),
        (["1", "10²", "2"], "not a number"),
    ],
)
def test_doubtful_numbers_are_refused_and_never_offered_as_missing(columns, cells, cause):
    with pytest.raises(DataError, match=cause) as refusal:
        amounts(columns, cells)
    assert "--missing" not in str(refusal.value)


@pytest.mark.parametrize("cell", ["2.241 €", "2,241 €", "$2.241", "EUR 2.241"])
@pytest.mark.parametrize("separator", "\t;")
@pytest.mark.parametrize("other", ["7", "7.5"])
def test_money_with_two_readings_is_refused(columns, cell, separator, other):
    path = columns(separator.join("txy"), range(2), [other] * 2, [cell] * 2, separator=separator)
    thousands = "." if "," in cell else ","
    with pytest.raises(DataError, match=rf"decimals or thousands.*--decimal \{thousands} for th"):
        read(path)
    assert read(path, decimal=thousands)[0].signals[0, 1] == 2241


@pytest.mark.parametrize(
    ("cells", "cell", "value"),
    [(["2.241 €", "987 €"], "1.002 €", 1002), (["$1.459", "$0.981"], "$1.002", 1.002)],
)
def test_the_point_in_money_is_remembered(columns, cells, cell, value):
    layout = Layout.of(amounts(columns, cells), 1)
    assert read_history(columns("t,y", [0], [cell]), ("y",), usual=layout.usual)[0].signals == value
    assert list(read_live(["t,y", f"0,{cell}"], layout)) == [[value]]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" $ -   ", " $ (1,240.82)", " $ -   "], [0, -1240.82, 0]),
        (["(2,50 €)", " -   €", "-", "1,00 €"], [-2.5, 0, np.nan, 1]),
        (["CHF -", "CHF -"], [0, 0]),
    ],
)
def test_a_dash_with_a_currency_is_zero(columns, cells, values):
    assert_array_equal(amounts(columns, cells).signals[:, 0], values)


@pytest.mark.parametrize("label", ["CHF01", "CAD-2", "RUN 1", "GEL 1"])
def test_labels_are_not_taken_for_money(columns, label):
    (record,) = read(columns("t,y,note", range(3), [4, 1, 2], [label] * 3))
    assert record.signal_names == ("y",)


def test_thousands_are_remembered_for_later_files_and_streams(columns):
    layout = Layout.of(amounts(columns, ["1,234.5", "17"]), 1)
    later = columns("t,y", [0], ['"2,001"'])
    assert read_history(later, ("y",), usual=layout.usual)[0].signals == 2001
    assert list(read_live(["t,y", '0,"2,001"', "1,($3)"], layout)) == [[2001], [-3]]


@pytest.mark.parametrize(("mark", "gap"), [(".", ""), (",", ""), (".", "n.d.")])
def test_numbers_read_back_to_the_bit(columns, mark, gap):
    values = np.random.default_rng(0).standard_normal(300) * np.logspace(-12, 11, 300)
    cells = [repr(value).replace(".", mark) for value in values.tolist()]
    assert_array_equal(amounts(columns, [*cells, gap], ";").signals[:-1, 0], values)


@pytest.mark.parametrize("form", [".13f", ".15f", ".16f", ".2E"])
def test_short_numbers_read_as_python_reads_them(columns, form):
    scale = 1e-40 if "E" in form else 1
    cells = [format(value, form) for value in np.random.default_rng(0).uniform(0, 9, 300) * scale]
    assert amounts(columns, cells).signals[:, 0].tolist() == list(map(float, cells))


@pytest.mark.parametrize(
    "labels",
    [
        ["2.1", "2.10", "2.100"],
        ["07", "7", "7.0"],
        ["NA", "null", "None"],
        ["true", "TRUE", "False"],
        [str(10**21 + k) for k in range(3)],
    ],
)
def test_labels_are_kept_as_typed(columns, tmp_path, labels):
    table = pd.DataFrame({"id": np.repeat(labels, 4), "t": [0, 1, 2, 3] * 3, "y": [5, 1, 3] * 4})
    table.to_excel(tmp_path / "a.xlsx", index=False)
    for source in (table, tmp_path / "a.xlsx", columns("id,t,y", *table.to_numpy().T)):
        for options in ({}, {"group": "id"}):
            assert [record.name for record in read(source, **options)] == labels


@pytest.mark.parametrize(
    ("cells", "labels"),
    [(["1.1", "1.10", "NA"], ["1.1", "1.10", None]), (["10", "2.0", ""], [10, 2, None])],
)
def test_labels_of_regimes_are_numbers_only_if_that_changes_nothing(columns, cells, labels):
    path = columns("t,y,mode", range(3), [4, 1, 2], cells)
    assert read_labelled(path, "mode")[1][0].tolist() == labels


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("odd", ["", "# paused", '"250","°"'])
def test_lines_far_down_keep_their_numbers(tmp_path, end, odd):
    lines = ["t,y", *(f"{k},{k % 7}" for k in range(400)), "Signed off"]
    lines[251], lines[351] = odd, "350,é"
    (tmp_path / "a.csv").write_bytes(end.join(lines).encode())
    with pytest.raises(DataError, match="'é' in line 352"):
        read(tmp_path / "a.csv", missing="°")
    (record,) = read(tmp_path / "a.csv", missing=["°", "é"])
    assert (record.time[-1], record.notes[0]) == (399, "Skipped as titles or footers: line 402.")


@pytest.fixture
def book(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as writer:
        for name, y in {"Long": [5, 3, 4, 1], "Short": [1.125, "2,5", "1.000,5"]}.items():
            table = pd.DataFrame({"t": range(len(y)), "y": y})
            table.to_excel(writer, sheet_name=name, index=False)
    return tmp_path / "book.xlsx"


def test_a_sheet_is_chosen_and_remembered(book):
    assert "--sheet" in read(book)[0].notes[0]
    (record,) = read(book, sheet="short")
    assert record.signals[:, 0].tolist() == [1.125, 2.5, 1000.5]
    assert len(read_history(book, ("y",), usual=record.conventions)[0]) == 3
    assert "3 samples" in CliRunner().invoke(main, ["inspect", str(book), "--sheet", "2"]).stdout
    with pytest.raises(DataError, match="1 'Long', 2 'Short'"):
        read(book, sheet="Other")
    with pytest.raises(DataError, match="have sheets"):
        read(record.table(), sheet=1)


@pytest.mark.parametrize("part", ["sheet1.xml", "workbook.xml", "styles.xml"])
def test_a_damaged_part_of_a_spreadsheet_is_one_message(book, tmp_path, part):
    with zipfile.ZipFile(book) as whole, zipfile.ZipFile(tmp_path / "cut.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: -40 if name.endswith(part) else None])
    with pytest.raises(DataError, match="not a readable"):
        read(tmp_path / "cut.xlsx")


def test_a_unit_after_a_space_does_not_turn_the_separator_into_a_decimal_comma(tmp_path):
    (path := tmp_path / "gauge.csv").write_text("t,y\n0,12 PSI\n1,13 PSI\n2,15 PSI\n")
    with pytest.raises(DataError, match="12 PSI"):
        read(path, signals="y")


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("oddity", ["", " ", "\n"], ids=["regular", "padded", "blank line"])
def test_dates_and_long_numbers_are_exact_despite_a_late_oddity(columns, separator, oddity):
    dates = np.datetime64("2024-01-01T00:00:00.000001") + np.arange(400) * np.timedelta64(1, "m")
    values, cells = np.random.default_rng(0).standard_normal(400), dates.astype(str).tolist()
    cells[300] = oddity + cells[300]
    (record,) = read(columns(f"date{separator}x", cells, values, separator=separator))
    assert_array_equal(record.moments, dates)
    assert_array_equal(record.signals[:, 0], values)


@pytest.mark.parametrize("cell", ["12", "today", "2024-02-30", "", "1707004800", "17/12/2023"])
def test_a_late_cell_that_is_no_date_is_refused_by_its_line(columns, cell):
    cells = np.arange("2024-01-01", "2027-01-01", dtype="M8[D]").astype(str).tolist()
    cells[300] = cell  # NumPy casts over 500 cells without the interpreter's lock.
    with pytest.raises(DataError, match=r"line 30[23]"):
        read(columns("date,x", cells, np.sin(np.arange(len(cells)))))


def test_zoned_dates_may_differ_in_length(columns):
    cells = ["2024-01-01T00:00:00Z", "2024-01-01T01:00:00.5+01:00", "2024-01-01T00:00:01 UTC"]
    (record,) = read(columns("date,x", cells, [1, 5, 2]))
    assert record.time.tolist() == [0, 0.5, 1]


@pytest.mark.parametrize("slip", ["20230230", "2023031", "202303010"])
@pytest.mark.parametrize("heading", ["Date", "time"])
def test_one_wrong_date_of_eight_digits_does_not_make_the_rest_numbers(columns, heading, slip):
    cells = [f"{day:%Y%m%d}" for day in np.arange("2023-01", "2023-05", dtype="M8[D]").tolist()]
    cells[59] = slip
    with pytest.raises(DataError, match=f"{slip} in line 61 is none"):
        read(columns(f"{heading},x", cells, np.sin(np.arange(len(cells)))))
