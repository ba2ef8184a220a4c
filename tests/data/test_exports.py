"""Files as spreadsheets and data loggers save them."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tauflow import DataError, read

LEVELS = [18.7, 19.06, 9.5, 20.25, 17.0, 21.4]


@pytest.fixture
def text(tmp_path):
    def write(*lines):
        path = tmp_path / "data.csv"
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path

    return write


@pytest.fixture
def sheet(tmp_path):
    def write(*rows):
        book = pytest.importorskip("openpyxl").Workbook()
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return write


def test_durations_in_a_sheet_go_past_one_day(sheet):
    rows = [[timedelta(hours=10 * k), level] for k, level in enumerate(LEVELS)]
    (record,) = read(sheet(["Time", "OD"], *rows))
    assert_allclose(record.time, 10 * np.arange(6))
    assert (record.unit, record.notes) == ("h", ())


def test_a_sheet_with_date_and_time_in_two_columns(sheet):
    moments = [datetime(2023, 10, 19, 22) + timedelta(hours=k) for k in range(6)]
    rows = [[at.date(), at.time(), level] for at, level in zip(moments, LEVELS, strict=True)]
    (record,) = read(sheet(["Date", "Time", "level"], *rows))
    assert list(record.moments) == [np.datetime64(at) for at in moments]


@pytest.mark.parametrize(
    ("heading", "row", "name"),
    [
        (['"Plot Title: 1"', '"#","Date Time","Temp, °C"'], "{k},2024-01-1{k},{y}", "Temp, °C"),
        (
            ["TOA5,Hut,CR1000,7,Hourly", "TIMESTAMP,RECORD,AirT", "TS,RN,Deg C", ",,Avg"],
            "2024-01-1{k},{k},{y}",
            "AirT",
        ),
        (["time,450"], "{k},{y}", "450"),
    ],
)
def test_headings_of_loggers(text, heading, row, name):
    (record,) = read(text(*heading, *(row.format(k=k, y=y) for k, y in enumerate(LEVELS))))
    assert record.signal_names == (name,)
    assert_allclose(record.signals[:, 0], LEVELS)


@pytest.mark.parametrize("code", ["9.969209968386869e+36", "-1e+30", "9.9e+37"])
def test_a_huge_fill_value_stops_the_reading(text, code):
    path = text("level", *map(str, LEVELS), code)
    with pytest.raises(DataError, match="code for a missing value") as refusal:
        read(path)
    advised = str(refusal.value).split("--missing ")[1].split()[0]
    assert_allclose(read(path, missing=advised)[0].signals[:, 0], [*LEVELS, np.nan])


def test_huge_measurements_are_not_fill_values(text):
    (record,) = read(text("density", *(f"{level}e19" for level in LEVELS)))
    assert_allclose(record.signals[:, 0], 1e19 * np.array(LEVELS))


def test_points_that_may_mark_thousands_get_a_note(text):
    (record,) = read(text("Jahr;Anzahl", "1990;1.122", "1991;997", "1992;12.040"))
    assert "thousands" in record.notes[0]
    assert not read(text("Jahr;Anzahl", "1990;1.122", "1991;0.997", "1992;12.04"))[0].notes


@pytest.mark.parametrize(
    ("form", "hours"),
    [
        ("%A, %B %d, %Y", 24),
        ("%A, %d %B %Y", 24),
        ("%a %d/%m/%y", 24),
        ("%A, %B %d, %Y %I:%M\u202f%p", 6),
        ("%m/%d/%y, %I:%M:%S\u202f%p", 6),
        ("%d.%m.%Y, %H:%M", 6),
        ("%Y-%m-%d %H:%M:%S.%f", 6),
    ],
)
def test_dates_with_weekdays_commas_and_narrow_spaces(text, form, hours):
    moments = [datetime(2024, 3, 29) + timedelta(hours=hours * k) for k in range(6)]
    rows = [f'"{at:{form}}",{level}' for at, level in zip(moments, LEVELS, strict=True)]
    (record,) = read(text("Date,level", *rows))
    assert list(record.moments) == [np.datetime64(at) for at in moments]


def test_a_bare_column_of_decimal_commas_gets_a_note(text):
    path = text(*(str(level).replace(".", ",") for level in LEVELS))
    assert "--decimal ," in read(path)[0].notes[0]
    (record,) = read(path, decimal=",")
    assert_allclose(record.signals[:, 0], LEVELS)
    assert not record.notes


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["23:58:00", "23:59:00", "00:00:00", "00:01:00"], "passes midnight"),
        ([f"2023-10-29 0{hour}:00" for hour in (1, 2, 2, 3)], "summer time"),
    ],
)
def test_a_clock_that_turns_back_is_named_as_the_cause(text, times, cause):
    with pytest.raises(DataError, match=cause):
        read(text("time,level", *(f"{at},{y}" for at, y in zip(times, LEVELS, strict=False))))


def test_year_and_day_of_year(text):
    (record,) = read(text("Year,DOY,level", "2024,365,1.5", "2024,366,2.5", "2025,1,0.5"))
    assert list(record.moments) == list(np.datetime64("2024-12-30") + np.arange(3))
    with pytest.raises(DataError, match="line 3"):
        read(text("Year,DOY,level", "2023,365,1.5", "2023,366,2.5", "2024,1,0.5"))


def test_elapsed_time_is_preferred_to_a_count_of_samples(text):
    rows = (f"{k + 1},{5 * k},{level}" for k, level in enumerate(LEVELS))
    (record,) = read(text("Sample,Elapsed (min),OD", *rows))
    assert (record.dt, record.unit, record.signal_names) == (5, "min", ("OD",))
