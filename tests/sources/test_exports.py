"""The tiny case as other tools write it gives the same records, or a clear refusal."""

import csv
import gzip
import os
import subprocess
import sys
import traceback

import pandas as pd
import pytest

import ehrbook as eb


def respell(tables, time, date="%Y-%m-%d"):
    for rows in tables.values():
        for name in rows.filter(regex="_date"):
            form = time if name.endswith("time") else date
            rows[name] = pd.to_datetime(rows[name]).dt.strftime(form)
    return tables


@pytest.mark.parametrize(
    ("time", "date", "options"),
    [
        ("%Y-%m-%d %H:%M:%S-05", "%Y-%m-%d", {"na_rep": "\\N", "sep": "\t"}),
        (
            "%Y-%m-%d %H:%M:%S.0000000 +01:00",
            "%Y-%m-%d",
            {"na_rep": "NULL", "encoding": "utf-16"},
        ),
        ("%Y-%m-%d %H:%M:%S UTC", "%Y%m%d", {"name": "{}_000000000000.csv.gz"}),
        ("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d", {"na_rep": "NA", "quoting": csv.QUOTE_ALL}),
        (
            "%-m/%-d/%y %-I:%M %p",
            "%-m/%-d/%Y",
            {"encoding": "utf-8-sig", "lineterminator": "\r\n"},
        ),
        ("%d.%m.%Y %H:%M", "%d.%m.%Y", {"sep": ";", "name": "cdm.{}.CSV"}),
        ("%d-%b-%Y %H:%M:%S", "%b %d, %Y", {"sep": "|", "name": "{}.txt"}),
    ],
    ids=["postgres", "sql server", "bigquery", "r", "excel", "german", "oracle"],
)
def test_dialects(tables, save, tiny, assert_same, time, date, options):
    if options.get("sep") == ";":
        tables["measurement"]["value_as_number"] = tables[
            "measurement"
        ].value_as_number.str.replace(".", ",")
    tables = {
        name: rows.rename(columns=str.upper)
        for name, rows in respell(tables, time, date).items()
    }
    assert_same(eb.read_omop(save(tables, **options)), tiny)


def test_titles_filler_shards_and_stray_files(tables, save, tiny, assert_same):
    labs = tables.pop("measurement")
    labs["value_as_concept_id"] += ".0"
    tables["person"]["person_id"] = tables["person"].person_id.replace("7", "7e+00")
    folder = save(
        tables
        | {
            "observation": "person_id,observation_concept_id,observation_date",
            "note": "",
            "notes_to_self": "x",
            "person_old": "y",
        }
    )
    header, *rows = (folder / "person.csv").read_text().splitlines()
    lines = [
        "Export of 1 May",
        "",
        header,
        "----,--",
        rows[0],
        ",,,,",
        "",
        *rows[1:],
        "",
        "(7 rows affected)",
    ]
    (folder / "person.csv").write_text("\n".join(lines).replace("\n", "\r\n", 5))
    (shards := folder / "MEASUREMENT").mkdir()
    labs[:3].to_csv(shards / "part [0].csv")
    labs[3:].iloc[:, ::-1].to_parquet(shards / "part-1.snappy.parquet")
    (shards / "_SUCCESS").touch()
    (folder / "._death.csv").write_bytes(b"\0\1")
    assert_same(eb.read_omop(folder), tiny)


def test_zones_in_parquet_and_on_the_machine_change_nothing(tables, tmp_path, tiny):
    for name, rows in tables.items():
        for column in rows.filter(like="datetime"):
            rows[column] = pd.to_datetime(rows[column]).dt.tz_localize("Asia/Tokyo")
        rows.to_parquet(tmp_path / f"{name}.parquet")
    script = (
        "import ehrbook, sys; print(ehrbook.read_omop(sys.argv[1]).events.to_csv())"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path],
        env=os.environ | {"TZ": "America/Los_Angeles"},
        text=True,
    )
    assert printed.strip() == tiny.events.to_csv().strip()


def refusal(folder, **options):
    with pytest.raises(eb.InputError) as caught:
        eb.read_omop(folder, **options)
    shown = "".join(traceback.format_exception(caught.value))
    assert "90071" not in shown and "Smith" not in shown
    return str(caught.value)


@pytest.mark.parametrize(
    ("table", "column", "value", "message"),
    [
        (
            "person",
            "person_id",
            "9.0072E+15",
            "person.csv, line 3: person_id .* rounded",
        ),
        (
            "measurement",
            "person_id",
            "9007199254740992.0",
            "line 3: person_id .* rounded",
        ),
        ("visit_occurrence", "visit_occurrence_id", "1.5", "not a whole number"),
        (
            "person",
            "person_id",
            "9007199254740993",
            "one person_id to different people",
        ),
        ("visit_occurrence", "visit_occurrence_id", "101", "to different visits"),
        (
            "measurement",
            "measurement_date",
            "Smith",
            "line 3: measurement_date is not a date",
        ),
        ("measurement", "measurement_date", "2020-02-30", "is not a date"),
        ("measurement", "measurement_date", "03/02/2020", "day_first"),
    ],
)
def test_a_bad_value_is_placed_but_not_shown(
    tables, save, table, column, value, message
):
    tables[table].loc[1, column] = value
    assert pd.Series([refusal(save(tables))]).str.contains(message).all()


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (b"9007199254740993,Smith\n", "line 3 has fewer fields"),
        (b"9007199254740993,2020-05-04,,1,Smith\n", "line 3 has more fields"),
        (b'9007199254740993,"Smith"x,,1\n', "line 3 has a quotation mark"),
        (b"9007199254740993,Smith\xe9,,1\n", "line 3 is not UTF-8"),
    ],
)
def test_a_bad_line_is_placed_but_not_shown(tables, save, ending, message):
    folder = save(tables)
    with (folder / "death.csv").open("ab") as file:
        file.write(ending)
    assert f"death.csv, {message}" in refusal(folder)


def test_windows_text_joined_files_and_placeholder_dates(tables, save, tiny):
    tables["drug_exposure"].loc[2, "drug_source_value"] = "5 \u00b5g \u20ac"
    tables["visit_occurrence"].loc[4, "visit_end_date"] = "0001-01-01"
    folder = save(tables, encoding="cp1252")
    (folder / "death.csv").write_text((folder / "death.csv").read_text() * 2)
    assert "encoding='cp1252'" in refusal(folder)
    records = eb.read_omop(folder, encoding="cp1252")
    assert "source:5 \u00b5g \u20ac" in set(records.events.code)
    assert records.stays.equals(tiny.stays)


def test_a_number_that_may_have_thousands_is_refused(tables, save):
    tables["measurement"]["value_as_number"] = "1,210"
    assert "line 2: value_as_number could be read" in refusal(save(tables))


def test_day_first_settles_what_no_date_shows(save):
    folder = save(
        {
            "person": "person_id,year_of_birth\n1,1950",
            "visit_occurrence": "visit_occurrence_id,person_id,visit_concept_id,"
            "visit_start_date,visit_end_date\n1,1,9201,01/02/2020,03/04/2020",
        }
    )
    assert "day_first" in refusal(folder)
    assert eb.read_omop(folder, day_first=True).stays.admitted_at[0].month == 2


def test_missing_doubled_and_damaged_tables(tables, save):
    folder = save(tables)
    packed = gzip.compress((folder / "measurement.csv").read_bytes() * 3000)
    (folder / "measurement.csv.gz").write_bytes(packed)
    assert "Keep only one" in refusal(folder)
    (folder / "measurement.csv").unlink()
    header, rows = tables["measurement"].to_csv(index=False).split("\n", 1)
    packed = gzip.compress((header + "\n" + rows * 3000).encode())
    (folder / "measurement.csv.gz").write_bytes(packed[:-8])  # ends on a whole line
    assert "measurement.csv.gz cannot be read" in refusal(folder)
    (folder / "measurement.csv.gz").rename(folder / "measurement.xlsx")
    assert "Save it as CSV" in refusal(folder)
    (folder / "measurement.xlsx").rename(folder / "measurement.parquet")
    assert "measurement.parquet cannot be read" in refusal(folder)
    (folder / "measurement.parquet").unlink()
    save(
        {
            "condition_occurrence": tables["condition_occurrence"].drop(
                columns="condition_type_concept_id"
            )
        }
    )
    assert "has no column condition_type_concept_id" in refusal(folder)
    (folder / "condition_occurrence.csv").unlink()
    (folder / "person.csv").unlink()
    assert "has no table person" in refusal(folder)
    assert "no folder or file" in refusal(folder / "typo")
    assert "cannot be opened" in refusal(folder / "death.csv")
