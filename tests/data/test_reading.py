import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tauflow import DataError, read
from tauflow.data.record import is_even
from tauflow.training.preparation import prepare

CLEAN = "time,u,y\n0,1.5,-2\n2,2.5,7.25\n4,0.5,\n6,1,3\n"
VALUES = [[1.5, -2], [2.5, 7.25], [0.5, np.nan], [1, 3]]


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.upper(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",\n", ",NA\n").replace(",", "   "),
        CLEAN.replace(",\n", ",NA\n").replace(",", " ").replace(".", ","),
        CLEAN.replace(",\n", ",#N/A\n"),
        CLEAN.replace(",\n", ", -\n"),
        CLEAN.replace("\n", ",\r\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n2", "\n,,\n# paused\n2"),
        CLEAN.replace("y\n", "y\ns,V,°C\n"),
        CLEAN.replace("y\n", "y\n,-,-\n"),
        CLEAN.removeprefix("time,u,y\n"),
        "# " + CLEAN,
        "Run 7, March\nRate,100\n\n" + CLEAN + "Total,5.5,8.25\nExported by the logger\n",
        "\n".join([CLEAN.split()[0], *CLEAN.split()[:0:-1]]),
        CLEAN.replace("y", '"y\n(in metres)"'),
        '"Run 7" of March\n' + CLEAN.replace("\n", "\r"),
        ",time,u,y\n" + "\n".join(f"{k},{row}" for k, row in enumerate(CLEAN.split()[1:])),
    ],
)
def test_ordinary_files_read_like_clean_ones(file, text):
    (record,) = read(file(text))
    assert_array_equal(record.time, [0, 2, 4, 6])
    assert_array_equal(record.signals, VALUES)
    assert record.signal_names[0] in ("u", "U", "column2")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(file, encoding):
    (record,) = read(file(CLEAN.replace("y", "Wärme °C"), encoding), signals="wärme °c", inputs=2)
    assert (record.time_name, record.signal_names) == ("time", ("Wärme °C",))
    assert record.input_names == ("u",)


def test_a_wrapped_heading_is_one_name(file):
    (record,) = read(file('time,"flow\n(l/s)",y\n0,1,2\n1,4,3\n2,2,9\n'))
    assert record.signal_names == ("flow (l/s)", "y")


def test_a_total_under_labelled_rows_is_skipped_but_a_recording_called_total_is_not(file):
    rows = "".join(f"{run},{t},{t % 3}\n" for run in ("a", "total") for t in range(4))
    records = read(file(f"run,t,x\n{rows}Mean,1.5,0.75\n"))
    assert [(record.name, len(record)) for record in records] == [("a", 4), ("total", 4)]


def test_a_last_recording_with_a_word_for_its_label_is_no_footer(file):
    rows = "".join(f"{run},{t},{t % 3}\n" for run in (1, 2, "control") for t in range(4))
    assert [record.name for record in read(file(f"run,t,x\n{rows}"))] == ["1", "2", "control"]


def test_an_array_file_that_claims_a_huge_size_is_refused(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**15,)}
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(DataError, match="not a readable"):
        read(tmp_path / "a.npy")


def test_labels_that_look_alike_are_one_and_a_mistyped_one_is_pointed_out(file):
    labels = ["E\N{COMBINING ACUTE ACCENT}", "É", "é", "É", "É", "É"]
    text = "run,t,x\n" + "".join(f"{run},{t},{t % 3}\n" for t, run in enumerate(labels))
    records = read(file(text), group="run")
    assert list(map(len, records)) == [5, 1]
    assert "'é' is only in line 4" in records[0].notes[0]


def test_one_missing_code_does_not_let_another_through(file):
    path = file("t,x\n0,1\n1,-99.99\n2,3\n3,2\n4,9999\n")
    with pytest.raises(DataError, match="--missing 9999"):
        read(path, missing=-99.99)
    assert read(path, missing=[-99.99, "none"])[0].signals[-1] == 9999


def test_numbered_stages_are_pointed_out_as_a_possible_label():
    table = pd.DataFrame({"count": np.arange(60) % 7, "stage": np.repeat([3, 1, 2], 20)})
    (note,) = read(table, time="none")[0].notes
    assert "'stage'" in note
    assert "--signal" in note


def test_too_many_rows_are_refused_before_they_are_unpacked(tmp_path, monkeypatch):
    table = pd.DataFrame({"x": np.zeros(1000)})
    table.to_parquet(tmp_path / "a.parquet")
    table.to_csv(tmp_path / "a.csv")
    monkeypatch.setattr("tauflow.data.checks.MAX_ROWS", 500)
    monkeypatch.delattr("pandas.read_parquet")
    monkeypatch.delattr("csv.reader")
    for path in tmp_path.iterdir():
        with pytest.raises(DataError, match="over 500 rows"):
            read(path)


def test_a_count_of_samples_is_not_taken_for_months(file):
    assert read(file("sample,x\n200001,1\n200002,5\n"))[0].future(1).tolist() == [200003]
    assert str(read(file("month,x\n200001,1\n200002,5\n"))[0].future(1)[0]) == "2000-03"


def test_the_label_of_a_single_recording_is_no_signal():
    (record,) = read(pd.DataFrame({"culture": 4, "day": range(30), "adults": np.arange(30) % 7}))
    assert record.signal_names == ("adults",)
    assert "'culture'" in record.notes[0]


def test_an_array_is_no_file():
    with pytest.raises(DataError, match="as_records"):
        read(np.ones(5))


def test_binary_formats(tmp_path):
    frame = pd.DataFrame(np.column_stack([[0, 2, 4, 6], VALUES]), columns=["time", "u", "y"])
    frame.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    frame.to_parquet(tmp_path / "a.parquet")
    np.save(tmp_path / "a.npy", frame.to_numpy())
    for path in list(tmp_path.iterdir()):
        assert_array_equal(read(path)[0].signals, VALUES)
        path.write_bytes(path.read_bytes()[:100])
        with pytest.raises(DataError, match="not a readable"):
            read(path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,5\n2,25\n0,5\n", [1.5, 2.25, 0.5]),
        ("x\n1\n\n3\n2\n5\n", [1, np.nan, 3, 2, 5]),
        ("x\nNaN\n2\n1\n", [np.nan, 2, 1]),
        ("7\n", [7]),
        ("T,p\n20.1,3\n20.2,1\n20.7,2\n20.8,2\n", [20.1, 20.2, 20.7, 20.8]),
    ],
)
def test_files_without_time(file, text, expected):
    (record,) = read(file(text), dt=0.1)
    assert_array_equal(record.signals[:, 0], expected)
    assert (record.time_name, record.dt) == (None, 0.1)


@pytest.mark.parametrize(
    ("heading", "stamps", "following"),
    [
        ("date", ["2024-01-31", "2024-02-29", "2024-03-31"], "2024-04-30"),
        ("date", ["30/01/2024", "31/01/2024", "01/02/2024"], "2024-02-02"),
        ("date", ["1/30/24", "1/31/24", "2/1/24"], "2024-02-02"),
        ("date", ["20240130", "20240131", "20240201"], "2024-02-02"),
        ("time", ["202311", "202312", "202401"], "2024-02"),
        ("quarter", ["2023Q3", "2023-Q4", "2024Q1"], "2024-04"),
        ("when", ["2023-10", "2023-11", "2023-12"], "2024-01"),
        ("month", ["Oct-23", "Nov-23", "Dec-23"], "2024-01"),
        ("Year,Month", ["2023,10", "2023,11", "2023,12"], "2024-01"),
        ("year,month", ["2023,Oct", "2023,Nov", "2023,Dec"], "2024-01"),
        ("year,month,day", ["2024,2,27", "2024,2,28", "2024,2,29"], "2024-03-01"),
        (
            "date,time",
            ["2024-01-01,23:00", "2024-01-01,23:30", "2024-01-02,00:00"],
            "2024-01-02T00:30:00",
        ),
        (
            "at",
            ["1/13/2024 11:00 AM", "1/13/2024 12:00 PM", "1/13/2024 1:00 PM"],
            "2024-01-13T14:00:00",
        ),
        (
            "time",
            ["2024-10-27T01:00+02:00", "2024-10-27T02:00+02:00", "2024-10-27T02:00+01:00"],
            "2024-10-27T03:00:00+01:00",
        ),
        (
            "time",
            ["2024-10-26T00:00+02:00", "2024-10-27T00:00+02:00", "2024-10-28T00:00+01:00"],
            "2024-10-29",
        ),
    ],
)
def test_calendar_axes_continue(file, heading, stamps, following):
    rows = [f"{stamp},{value}" for stamp, value in zip(stamps, [5, 3, 4], strict=True)]
    (record,) = read(file("\n".join([f"{heading},x", *rows])))
    assert record.labels(record.future_time(1)).tolist() == [following]
    assert record.signals.tolist() == [[5], [3], [4]]


@pytest.mark.parametrize(
    ("text", "message", "fix"),
    [
        ("date,x\n01/02/2024,1\n01/03/2024,5\n01/04/2024,2", "--day-first", {"day_first": True}),
        ("time,x\n0,1\n1,5\n1,2\n2,3", "repeats at 1 in line 4", {"time": "none"}),
        ("time,x,k\n0,1,a\n0,5,b\n1,2,a\n1,3,b", "--group", {"group": "k"}),
        ("# log\nt,x\n0,1\n\n1,err\n2,3", "'err' in line 5", {"missing": "err"}),
        ("t,x\n0,1\n1,-99.99\n2,3\n3,2", "--missing -99.99", {"missing": -99.99}),
        ("t,x\n0,1\n1,-999\n2,3\n3,2", "--missing none", {"missing": "none"}),
        ("t\tx\n0\t1,234\n1\t2,100\n2\t1,900", "--decimal", {"decimal": ","}),
        ("\n".join(f"{k * k},{k % 3}" for k in range(30)), "unevenly", {"time": 1}),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(file, text, message, fix):
    with pytest.raises(DataError, match=message):
        read(file(text))
    assert len(read(file(text), **fix)[0]) >= 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("time,x\n", "no numbers"),
        ("t x y\n0 1 2\n1 3\n2 1 2\n3 1 1", "Line 3 has 2 fields"),
        ("t,x\n0,1\n1,2,5\n2,1\n3,1", "Line 3 has 3 fields"),
        ("t,x\n0,1\n1,2,5,6\n2,1\n3,1", "line 3"),
        ("t,x\n0,1\n1,inf\n2,1", "infinite in line 3"),
        ("time,x\n0,1\n,2\n2,1", "time in line 3"),
    ],
)
def test_damaged_files_name_the_line(file, text, message):
    with pytest.raises(DataError, match=message):
        read(file(text))


@given(
    st.lists(
        st.lists(st.sampled_from(["1", "2.5", "", "x", "NA", "time", "2024-01-01", '"', "1:00"])),
        max_size=6,
    ),
    st.sampled_from(",;\t "),
)
def test_any_text_is_read_or_refused(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("any") / "data.csv"
    path.write_text("\n".join(map(separator.join, rows)))
    try:
        records = read(path)
    except DataError:
        return
    assert all(len(r.signals) == len(r) and (np.diff(r.time) > 0).all() for r in records)


@pytest.mark.parametrize(
    ("name", "lengths", "dt", "channels"),
    [
        ("real/bee_dance.csv", [1057, 1124, 602, 756, 813, 608], 1, 4),
        ("real/cascaded_tanks.csv", [1024, 1024], 4, 2),
        ("real/emps.csv", [24841, 24841], 0.001, 2),
        ("real/gas_furnace.csv", [296], 9, 2),
        ("real/heat_exchanger.csv", [4000], 1, 2),
        ("real/measles_england_wales.csv", [991], 7 / 365.25, 1),
        ("real/nicholson_blowflies.csv", [275, 111, 111, 361], 1, 1),
        ("real/nile.csv", [100], 1, 1),
        ("real/nino34_monthly.csv", [1839], 1, 1),
        ("real/run_log.csv", [376], 5, 2),
        ("real/santafe_a_laser.csv", [10093], 1, 1),
        ("real/santafe_b_sleep.csv", [34000], 0.5, 3),
        ("real/silverbox.csv", [131072], 1, 2),
        ("real/sunspots_monthly.csv", [3242], 1, 1),
        ("real/tclab_heater.csv", [901, 901], 1, 3),
        ("wild/SFI-heartRate_breathVol_bloodOx-extract.txt", [1201], 1, 3),
        ("wild/blowflies.csv", [275, 111, 111, 361], 1, 1),
        ("wild/dataBenchmark.csv", [1024], 1, 4),
        ("wild/exchanger.dat", [4000], 1, 2),
    ],
)
def test_measured_files_need_no_options(shared_data, name, lengths, dt, channels):
    records = read(shared_data / name)
    assert list(map(len, records)) == lengths
    assert records[0].signals.shape[1] == channels
    assert_allclose(records[0].dt, dt, rtol=2e-3)
    assert all(map(is_even, records))


def test_sunspots_without_a_header_ask_for_columns(shared_data):
    path = shared_data / "wild/SN_m_tot_V2.0.csv"
    with pytest.raises(DataError, match=r"--time.*--signal"):
        read(path)
    (record,) = read(path, time=3, signals=4)
    assert record.signals[[0, -1], 0].tolist() == [96.7, 0.8]
    assert is_even(record)


def test_twelve_months_across_are_one_series(shared_data):
    (record,) = read(shared_data / "wild/nina34.data", missing=-99.99)
    known = np.flatnonzero(~np.isnan(record.signals))
    assert (len(record), len(known)) == (900, 867)
    assert record.signals[known[[0, -1]], 0].tolist() == [24.55, 26.28]
    assert record.calendar.labels(record.time[known[[0, -1]]]).tolist() == ["1950-01", "2022-03"]


@pytest.mark.parametrize("foot", ["\n210.0,-40", "\n,\n210,-40\n", "\n210,"])
@pytest.mark.parametrize("marks", [",.", ";,"])
def test_unlabelled_totals_are_left_out_with_a_note(file, foot, marks):
    text = "a,b\n" + "9.5,-1\n11.5,-3\n" * 10 + foot.lstrip()
    (record,) = read(file(text.translate(str.maketrans(",.", marks))))
    assert_array_equal(record.signals, [[9.5, -1], [11.5, -3]] * 10)
    assert record.notes == (f"Skipped as totals of the rows above: line {len(text.split())}.",)


@pytest.mark.parametrize(
    "values", [[2**k for k in range(15)], [1, -1] * 10 + [0], [1, 2] * 10 + [31], [1, 1, 1, 3]]
)
def test_samples_that_resemble_totals_stay(file, values):
    (record,) = read(file("\n".join(map(str, ["x", *values]))))
    assert_array_equal(record.signals[:, 0], values)


def test_weekdays_count_as_working_days_with_a_note(file):
    values = np.random.default_rng(0).standard_normal(60)

    def dated(step):
        days = pd.date_range("2020-01-01", periods=60, freq=step, name="Date")
        return file(pd.DataFrame({"Close": values}, days).to_csv())

    for step in ("D", "W-MON", "h"):
        assert not prepare(read(dated(step))).notes
    (record,) = read(dated("B"))
    assert_array_equal(record.time, np.arange(60))
    assert record.unit == "working day"
    assert any("Weekends" in note for note in prepare([record]).notes)
    (counted,) = read(dated("B"), time="none")
    assert_array_equal(counted.time, np.arange(60))
    assert_allclose(counted.signals, values[:, None])


@pytest.mark.parametrize(
    ("text", "options", "advice"),
    [
        ("time,y\n2023-10-20 00:00 CEST,1\n2023-10-20 01:00 CEST,2\n", {}, r"CEST.*\+02:00"),
        ("t,y\n0,18.7%\n1,19%\n2,17%\n", {}, "'%' is a unit, move it"),
        ("year,week,y\n2010,1,5\n2010,2,7\n", {"time": ["year", "week"]}, "not 'week'.*none"),
        ("year,quarter,y\n2010,1,5\n2010,2,7\n", {"time": [1, 2]}, "not 'quarter'"),
    ],
)
def test_advice_fits_the_fault(file, text, options, advice):
    with pytest.raises(DataError, match=advice):
        read(file(text), **options)


def test_time_across_the_columns_gets_a_hint_to_transpose(file):
    table = pd.DataFrame(np.random.default_rng(0).random((40, 2)), range(1900, 1940), ["a", "b"])
    table.index.name = "year"
    assert any("transpose" in note for note in read(file(table.T.to_csv()))[0].notes)
    assert not read(file(table.to_csv()))[0].notes


def test_formulas_without_stored_results_get_a_note(tmp_path):
    rows = [(k, k % 3 + 0.5, f"=B{k + 2}*2") for k in range(5)]
    pd.DataFrame(rows, columns=["t", "raw", "cal"]).to_excel(tmp_path / "a.xlsx", index=False)
    (record,) = read(tmp_path / "a.xlsx")
    assert record.signal_names == ("raw",)
    assert "'cal' has no values" in record.notes[0]
    assert "formulas" in record.notes[0]


def test_one_empty_row_is_in_the_singular(file):
    (record,) = read(file("a,b\n1.5,2.5\n,\n0.5,1.5\n4.5,0.5\n"))
    assert record.notes[0].startswith("1 empty row counts as a missing sample")


@pytest.mark.parametrize(("heading", "unit"), [("day", "days"), ("time", "time units")])
def test_the_step_of_uneven_samples_has_its_unit(heading, unit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({heading: rng.uniform(1, 3, 80).cumsum(), "y": rng.standard_normal(80)})
    assert any(f" {unit}, and reads each uneven" in note for note in prepare(read(table)).notes)
