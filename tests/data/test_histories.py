"""Later files are read as a model's training file was."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

import tauflow
from tauflow import DataError
from tauflow.cli import main
from tauflow.data.histories import read_history, read_plan
from tauflow.data.layout import Layout
from tauflow.data.live import read_live

NAN = np.nan
DAYS = "date,x\n13/01/2024,1\n14/01/2024,5\n15/01/2024,2"


@pytest.fixture
def file(tmp_path):
    def write(text, name="data.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def remembered(file):
    def layout_of(text, **options):
        record = tauflow.read(file(text), **options)[0]
        return Layout.of(record, record.dt)

    return layout_of


def history_for(layout, path, **options):
    return read_history(path, layout.signal_names, layout.input_names, layout.usual, **options)


@pytest.mark.parametrize(
    ("training", "options", "later", "values", "following"),
    [
        ("t,x\n0,1\n1,0\n2,3", {"missing": 0}, "t,x\n5,0\n6,2", [NAN, 2], 7),
        ("t,x\n0,1\n1,err\n2,3", {"missing": "err"}, "t,x\n5,err\n6,2", [NAN, 2], 7),
        ("x\n1\n5", {"missing": "none"}, "x\n1\n2\n1\n999", [1, 2, 1, 999], 4),
        ("t\tx\n0\t1,5\n1\t2,25", {}, "t\tx\n0\t1,234\n1\t2,100", [1.234, 2.1], 2),
        ("t\tx\n0\t1,5\n1\t2,25", {}, "t,x\n0,1.5\n1,2.5", [1.5, 2.5], 2),
        ("1,5\n2,25\n0,5", {"decimal": ","}, "3,5\n1,25", [3.5, 1.25], 2),
        (DAYS, {}, "date,x\n01/02/2024,1\n02/02/2024,5", [1, 5], "2024-02-03"),
        (DAYS, {}, "date,x\n02/13/2024,1\n02/14/2024,5", [1, 5], "2024-02-15"),
        (DAYS, {}, "date,x\n01/02/2024,1", [1], "2024-02-02"),
        ("time,x\n0,1\n0,5\n1,2", {"time": "none", "signals": 2}, "time,x\n4,1\n4,5", [1, 5], 2),
        ("x,age\n1,0\n5,2\n2,4", {"time": "age"}, "X,AGE\n1,10\n5,12", [1, 5], 14),
        (
            "x,y,m\n1,2020,1\n5,2020,2",
            {"time": ["y", "m"]},
            "x,y,m\n1,2021,11\n5,2021,12",
            [1, 5],
            "2022-01",
        ),
        ("day,x\n1,1\n2,5\n3,2", {"dt": 24}, "day,x\n1,1\n2,5", [1, 5], 48),
        ("t,x,k\n0,1,a\n1,5,a", {"group": "k"}, "t,x,k\n0,1,a\n0,7,b\n1,5,a\n1,2,b", [1, 5], 2),
        (
            "t,x,run\n0,1,a\n1,5,a",
            {"group": "none"},
            "t,x,run\n0,1,a\n1,5,a\n2,2,b\n3,4,b",
            [1, 5, 2, 4],
            4,
        ),
        (
            "time,x\n2024-01-01 01:00,1\n2024-01-01 02:00,5",
            {"time": 1},
            "time,clock,x\n2024-01-02,01:00,1\n2024-01-02,02:00,5",
            [1, 5],
            "2024-01-02T03:00:00",
        ),
    ],
)
def test_a_later_file_needs_no_options(
    file, remembered, training, options, later, values, following
):
    layout = remembered(training, **options)
    record = layout.records(history_for(layout, file(later)))[0]
    assert_array_equal(record.signals[:, 0], values)
    assert record.labels(record.future_time(1)).tolist() == [following]


def test_options_overrule_what_is_remembered(file, remembered):
    layout = remembered(DAYS, missing=5)
    path = file("date,x\n01/02/2024,1\n01/03/2024,5")
    (record,) = history_for(layout, path, day_first=False, missing="none")
    assert record.table().astype(str).to_numpy().tolist()[1] == ["2024-01-03", "5.0"]


def test_months_across_are_unfolded_again(file, remembered):
    months = "Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec\n"
    text = months + "".join(f"{year}{',1,3,2' * 4}\n" for year in (2020, 2021))
    (record,) = history_for(remembered(text), file(text))
    assert (len(record), str(record.future(1)[0])) == (24, "2022-01")


def test_columns_go_by_name_or_else_by_position(file):
    (record,) = read_history(file("TIME,U,Y\n0,1,2\n2,3,4"), ("y",), ("u",))
    assert np.hstack([record.inputs, record.signals]).tolist() == [[1, 2], [3, 4]]
    assert read_history(file("3\n1\n2\n"), ("y",))[0].signals.tolist() == [[3], [1], [2]]
    with pytest.raises(DataError, match="no column 'level'"):
        read_history(file("time,y\n0,1\n2,3"), ("level",))


def test_tables_in_python_are_read_alike_even_in_a_list():
    table = pd.DataFrame({"y": [1, -1, 3], "u": [4, 6, 5], "age": [10, 12, 14]})
    layout = Layout.of(tauflow.read(table, time="age", inputs="u", missing=-1)[0], 2)
    for record in layout.whole_records([table, table.rename(columns=str.upper)]):
        assert_array_equal(record.table(), [[10, 1, 4], [12, NAN, 6], [14, 3, 5]])


def test_a_stream_is_read_alike(remembered):
    layout = remembered("y,u\n1,4\n3,6\n2,5", inputs="u", missing=-99.9)
    rows = read_live(["U;Y\n", "1,5;2\n", "\n", "NA;-99,9\n", "7\n"], layout)
    assert_array_equal(list(rows), [[2, 1.5], [NAN, NAN], [NAN, 7]])
    timed = remembered("t,y\n0,1\n1,3\n2,2")
    assert list(read_live(["Logger 7", "t,y", "s,V", "0,4", ",", ",5"], timed)) == [[4], [5]]
    assert list(read_live(["t,y", "0,4", "Total,4"], timed)) == [[4]]
    grouped = remembered("site,t,y\ntotal,0,1\ntotal,1,3\nb,0,2\nb,1,2", time="t", group="site")
    assert list(read_live(["site,t,y", "total,0,4"], grouped)) == [[4]]
    with pytest.raises(DataError, match="Line 2 holds 'oops'"):
        list(read_live(["y,u", "1,oops"], layout))


TIMED = "time,y,u\n2,1,4\n4,3,6\n6,2,5"
DATED = "date,y,u\n2024-01-01,1,4\n2024-01-08,3,6\n2024-01-15,2,5"


@pytest.fixture
def plan(file, remembered):
    def read(training, text, **options):
        layout = remembered(training, inputs="u", **options)
        (history,) = history_for(layout, file(training))
        return read_plan(file(text, "plan.csv"), layout, history)[:, 0].tolist()

    return read


@pytest.mark.parametrize(
    ("training", "text", "options"),
    [
        (TIMED, "7\n8\n", {}),
        (TIMED, "time,u\n8,7\n10,8", {}),
        (TIMED, "time,u\n0,7\n2,8", {}),
        (TIMED, "step,u\n1,7\n2,8", {}),
        (TIMED, "TIME,U\n2,0\n4,0\n6,0\n8,7\n10,8", {}),
        (TIMED, "t,u\n6,0\n8,7\n10,8", {}),
        (DATED, "when,u\n2024-01-15,0\n2024-01-22,7\n2024-01-29,8", {}),
        (DATED, "date,u\n45306,0\n45313,7\n45320,8", {}),
        (DATED, "date,u\n2024-01-22T00:00+13:00,7\n2024-01-29T00:00+13:00,8", {}),
        ("day,y,u\n1,1,4\n2,3,6\n3,2,5", "day,u\n3,0\n4,7\n5,8", {"dt": 24}),
    ],
)
def test_a_plan_starts_at_the_next_step(plan, training, text, options):
    assert plan(training, text, **options) == [7, 8]


@pytest.mark.parametrize(
    ("training", "text", "message"),
    [
        (TIMED, "time,u\n10,7\n12,8", "starts at 8"),
        (TIMED, "time,u\n8,7\n9,8\n10,9", "goes from 8.0 to 9.0"),
        (TIMED, "time,u\n8,7\n10,8\n14,9", "next step is at 12"),
        (TIMED, "time,u\n8,7\n10,-1", "'u' for step 2"),
        (DATED, "date,u\n2024-01-22,7\n2024-01-23,8", "next step is at 2024-01-29"),
        (DATED, "day,u\n45306,7\n45313,8", "starts at 2024-01-22"),
    ],
)
def test_a_plan_at_other_times_is_refused(plan, training, text, message):
    with pytest.raises(DataError, match=message):
        plan(training, text, missing=-1)


def test_a_saved_model_remembers_and_an_older_one_keeps_its_time_column(file, tmp_path):
    def run(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    level = 5 + np.sin(np.arange(60) / 3)
    table = pd.DataFrame({"level": np.where(np.arange(60) == 50, 0, level), "age": range(60)})
    path, model = file(table.to_csv(index=False)), tmp_path / "model"
    run("fit", path, "--time", "age", "--missing", 0, "--width", 0, "--effort", 0.1, "-o", model)
    smooth = json.loads(run("smooth", model, path, "--json"))
    assert smooth["level"][50] == pytest.approx(level[50], abs=0.01)
    layout = tauflow.load(model).layout
    older = replace(layout, conventions=type(layout.conventions)())
    assert older.records(table[10:].reset_index(drop=True))[0].time[0] == 10
