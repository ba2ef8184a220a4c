"""Dates in every form and on every regular calendar. pandas' own ranges are the oracle."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.tseries import offsets

from tauflow import DataError, as_records, read
from tauflow.data.layout import Layout
from tauflow.storage import records as stored

Y = np.cos(np.arange(40.0)).round(2)
SUNDAY_TO_THURSDAY = offsets.CustomBusinessDay(weekmask="Sun Mon Tue Wed Thu")


def dated(dates):
    (record,) = as_records(pd.Series(1.0, dates))
    return record


@pytest.mark.parametrize(
    ("frequency", "dt", "unit"),
    [
        ("B", 1, "working day"),
        ("2B", 2, "working day"),
        (SUNDAY_TO_THURSDAY, 1, "working day"),
        (offsets.CustomBusinessDay(weekmask="1111110"), 1, "working day"),
        ("bh", 1, "working hour"),
        (offsets.BusinessHour(start="08:30", end="14:30"), 1, "working hour"),
        ("2W-FRI", 14, "day"),
        ("4W-FRI", 28, "day"),
        ("30D", 30, "day"),
        ("SMS", 0.5, "month"),
        ("SME", 0.5, "month"),
        ("SMS-25", 0.5, "month"),
        ("BME", 1, "month"),
        ("BMS", 1, "month"),
        ("WOM-3FRI", 1, "month"),
        (offsets.LastWeekOfMonth(weekday=1), 1, "month"),
        ("BQE-JAN", 3, "month"),
        ("BQS", 3, "month"),
        ("BYE", 1, "year"),
        ("BYS-JUL", 1, "year"),
        (offsets.FY5253(weekday=5, startingMonth=1, variation="nearest"), 1, "year"),
    ],
    ids=str,
)
def test_regular_calendars_are_even_and_go_on(frequency, dt, unit):
    dates = pd.date_range("1987-03-04", periods=70, freq=frequency)
    record = dated(dates[:40])
    assert (record.dt, record.unit) == (dt, unit)
    assert_allclose(record.time, dt * np.arange(40), atol=1e-9)
    assert_array_equal(np.concatenate([record.moments, record.future(30)]), dates.to_numpy())


def test_a_holiday_is_a_gap_and_a_weekend_is_none():
    days = pd.bdate_range("2024-12-16", "2025-01-10").drop(["2024-12-25", "2025-01-01"])
    record = dated(days)
    assert record.time.tolist() == [k for k in range(20) if k not in (7, 12)]
    assert record.labels(record.future_time(1)).tolist() == ["2025-01-13"]
    assert as_records(pd.Series(1.0, days).asfreq("D"))[0].unit == "day"


@pytest.mark.parametrize("frequency", ["BME", "W-FRI"])
def test_a_date_moved_by_a_holiday_keeps_its_day_and_leaves_no_odd_hours(frequency):
    dates = pd.date_range(end="2024-03-29", periods=30, freq=frequency).to_numpy().copy()
    dates[-1] -= np.timedelta64(1, "D")  # Good Friday.
    record = dated(dates)
    assert_array_equal(record.moments, dates)
    assert_array_equal(record.future(9), record.future(9).astype("M8[D]"))
    assert frequency != "BME" or record.future(1) == np.datetime64("2024-04-30")


@pytest.mark.parametrize(
    ("trained", "history", "following"),
    [
        (SUNDAY_TO_THURSDAY, ["2024-05-01", "2024-05-02"], "2024-05-05"),
        ("B", ["2024-05-03"], "2024-05-06"),
        ("BME", ["2024-01-31", "2024-02-29"], "2024-03-29"),
        ("BME", ["2024-04-01", "2024-05-01"], "2024-06-01"),
        ("D", pd.bdate_range("2024-04-01", "2024-05-03"), "2024-05-04"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_history_is_counted_as_the_saved_model_was(trained, history, following):
    record = dated(pd.date_range("2020-01-01", periods=40, freq=trained))
    layout = stored.read(stored.written(Layout.of(record, record.dt)), "layout", {}, "")
    (later,) = layout.records(pd.Series(1.0, pd.DatetimeIndex(history)))
    assert later.labels(later.future_time(1)).tolist() == [following]


def test_a_model_of_working_days_refuses_a_saturday():
    layout = Layout.of(dated(pd.bdate_range("2024-01-01", periods=20)), 1)
    with pytest.raises(DataError, match="counts working days"):
        layout.records(pd.Series(1.0, pd.DatetimeIndex(["2024-02-03"])))


def test_a_recording_within_one_week_takes_the_calendar_of_the_others():
    days = pd.bdate_range("2024-01-01", periods=25)
    _, short = as_records([pd.Series(1.0, days[:20]), pd.Series(1.0, days[20:])])
    assert (short.unit, short.future(1)) == ("working day", np.datetime64("2024-02-05"))


@pytest.mark.parametrize("frequency", ["D", "B", "bh"])
@pytest.mark.parametrize("form", [pd.Index, pd.Series, list, lambda at: pl.Series(list(at))])
def test_zoned_times_keep_to_the_local_clock_across_its_change(frequency, form):
    dates = pd.date_range("2023-10-25", periods=41, freq=frequency, tz="Europe/Lisbon")
    for data in (Y, pd.DataFrame({"y": Y})):
        (record,) = as_records(data, time=form(dates[:40]))
        assert_allclose(record.time, np.arange(40))
        assert record.future(1) == dates[40].tz_localize(None).to_datetime64()


def test_days_that_are_even_in_utc_stay_even():
    dates = pd.date_range("2023-10-20", periods=20, tz="UTC").tz_convert("Europe/Lisbon")
    assert_array_equal(dated(dates).time, np.arange(20))


@pytest.mark.parametrize("form", ["+0{}", "+0{}00", " +0{}:00", " GMT+{}", " UTC+0{}:00"])
def test_offsets_in_any_form(columns, form):
    days = [f"2024-03-{day} 00:00{form.format(1 + (day > 28))}" for day in range(26, 32)]
    assert read(columns("at,y", days, Y[:6]))[0].time.tolist() == [0, 1, 2, 3, 4, 5]
    hours = [f"2024-03-31 0{hour}:00{form.format(1 + (hour > 2))}" for hour in (0, 1, 3)]
    (record,) = read(columns("at,y", hours, Y[:3]))
    assert_array_equal(record.moments, np.arange("2024-03-30T23", "2024-03-31T02", dtype="M8[h]"))


@pytest.mark.parametrize(
    ("cells", "following"),
    [
        (["Nov 71", "Dec 71", "Jan 72"], "1972-02"),
        (["2024-01-01 ", "2024-01-02 ", "2024-01-03"], "2024-01-04"),
        (["20240330T0000+0100", "20240331T0000+0100", "20240401T0000+0200"], "2024-04-02"),
    ],
)
def test_rarer_forms_of_dates(columns, cells, following):
    (record,) = read(columns("date,y", cells, Y[:3]))
    assert record.labels(record.future_time(1)).tolist() == [following]


def test_python_dates_with_several_offsets():
    noon = [
        datetime(2024, 3, 29 + k, 12, tzinfo=timezone(timedelta(hours=k // 2))) for k in range(3)
    ]
    assert as_records(Y[:3], time=noon)[0].time.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("first", "frequency", "start", "unit"),
    [("1990", "Y", "1990-01-01", "year"), ("2020Q1", "Q-MAR", "2019-04-01", "month")],
)
def test_periods_stand_at_their_starts(first, frequency, start, unit):
    periods = pd.period_range(first, periods=40, freq=frequency)
    table = pd.DataFrame({"p": periods, "y": Y})
    for (record,) in (read(table), read(table.set_index("p")), as_records(Y, time=periods)):
        assert (record.moments[0], record.unit) == (np.datetime64(start), unit)
        assert record.signals.shape == (40, 1)


def test_nanoseconds_are_kept(columns):
    stamps = [f"2024-06-01T00:00:00.{125 * k:09}" for k in range(1, 42)]
    (record,) = read(columns("at,y", stamps[:40], Y))
    assert record.dt == pytest.approx(125e-9, rel=1e-9)
    assert record.labels(record.future_time(1)).tolist() == stamps[40:]


@pytest.mark.parametrize("form", ["%d/%m/%y", "%d-%b-%y", "%d %B %y", '"%b %d, %y"', "%b-%y"])
@pytest.mark.parametrize(("first", "years"), [(1949, 40), (1985, 40), (1915, 110)])
def test_two_digit_years_stay_together(columns, form, first, years):
    dates = pd.date_range(str(first), periods=years, freq="YS")
    (record,) = read(columns("date,y", dates.strftime(form), np.resize(Y, years)))
    assert_array_equal(record.moments, dates.to_numpy())


@pytest.mark.parametrize(
    ("heading", "form", "separator"),
    [
        ("time", "%I:%M %p", ","),
        ("time", "%I:%M:%S%p", ","),
        ("time", "%I\N{NARROW NO-BREAK SPACE}%p", ","),
        ("date,time", "%Y-%m-%d,%I:%M %p", ","),
        ("at", "%Y-%m-%d %I:%M:%S %p +00:00", ","),
        ("at", '"%b %d, %Y, %I:%M %p"', ","),
        ("date time half", "%m/%d/%Y %I:%M %p", " "),
    ],
)
def test_twelve_hour_clocks(columns, heading, form, separator):
    hours = pd.date_range("2024-02-20", periods=24, freq="h").strftime(form)
    for clock in (hours, hours.str.replace("AM", "a.m.").str.replace("PM", "p.m.")):
        (record,) = read(columns(heading + separator + "y", clock, Y[:24], separator=separator))
        assert (record.time.tolist(), record.unit) == (list(range(24)), "h")
        assert record.signal_names == ("y",)


def test_a_clock_with_a_decimal_comma(columns):
    path = columns("time;y", ["0:00:00,5", "0:00:01,0", "0:00:01,5"], [4, 1, 2], separator=";")
    assert read(path)[0].time.tolist() == [0.5, 1, 1.5]


def test_a_twelve_hour_clock_without_its_halves_is_named_as_the_cause(columns):
    with pytest.raises(DataError, match="twelve-hour"):
        read(columns("time,y", ["12:58", "12:59", "1:00", "1:01"], Y[:4]))


def test_day_numbers_are_dates_only_under_such_a_heading(columns):
    serials = [f"{36526 + k / 24:.5f}" for k in range(40)]
    hours = np.datetime64("2000-01-01T00") + np.arange(40).astype("m8[h]")
    assert_array_equal(read(columns("Date,y", serials, Y))[0].moments, hours)
    apart = columns("date,time,y", [36526] * 9, [f"{k}:00" for k in range(9)], Y[:9])
    assert_array_equal(read(apart)[0].moments, hours[:9])
    (record,) = read(columns("timestamp,y", serials, Y))
    assert (record.time[0], record.calendar) == (36526, None)
    assert "'date'" in record.notes[0]
    assert read(columns("Julian date,y", serials, Y))[0].calendar is None


@pytest.mark.parametrize(
    ("heading", "form"),
    [
        ("time", "%Y-%m-%d {:02}:00"),
        ("time", "%Y-%m-%dT{:02}:00:00Z"),
        ("time", "%d %b %Y {:02}:00"),
        ("date,time", "%d.%m.%Y,{:02}:00"),
    ],
)
def test_a_day_may_end_at_24_00(columns, heading, form):
    starts = pd.date_range("2024-02-29", periods=40, freq="h")
    cells = [start.strftime(form).format(start.hour + 1) for start in starts]
    (record,) = read(columns(heading + ",y", cells, Y))
    assert_array_equal(record.moments, starts + pd.Timedelta(hours=1))


@pytest.mark.parametrize("cell", ["2024-03-02 24:30", "2024-02-30 24:00"])
def test_a_last_time_that_names_no_moment_is_refused(columns, cell):
    cells = [*pd.date_range("2024-02-29", periods=39, freq="h").astype(str), cell]
    with pytest.raises(DataError, match="line 41"):
        read(columns("time,y", cells, Y))


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%S,%fZ", "%d.%m.%Y %H:%M:%S,%f"])
def test_dates_with_a_decimal_comma_in_their_seconds(columns, form):
    moments = pd.date_range("2024-02-20", periods=40, freq="250ms")
    (record,) = read(columns("time;y", moments.strftime(form), Y, separator=";"))
    assert_array_equal(record.moments, moments)
