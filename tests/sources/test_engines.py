"""The same records from every engine. `.ci/services` provides the servers."""

import os
import shutil
import traceback
import uuid
from dataclasses import replace

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

import ehrbook as eb

ODD_SCHEMA = 'Cdm "5"; DROP %s'
STUDY = eb.Cohort(
    min_age=1,
    admitted_until="2030-01-01",
    cohort_id=7,
    cohort_table="my cohort",
    include={
        "x'); DROP TABLE person; --": eb.Criterion(
            eb.ConceptSet([4266367, 255848], exclude=[4195694]), from_day=-0.5, to_day=2
        )
    },
)


def unavailable(reason):
    if os.environ.get("EHRBOOK_REQUIRE_ENGINES"):
        pytest.fail(reason)
    pytest.skip(reason)


class DuckDB:
    def __init__(self, folder):
        self.source = folder / "export.duckdb"

    def fill(self, schema, tables):
        quoted = '"' + schema.replace('"', '""') + '"'
        with duckdb.connect(self.source) as db:
            db.execute(f"CREATE SCHEMA {quoted}")
            for name, rows in tables.items():
                db.register("given", rows)
                db.execute(f'CREATE TABLE {quoted}."{name}" AS FROM given')
        return schema


class Postgres:
    def __init__(self, folder):
        self.source = os.environ.get("EHRBOOK_TEST_POSTGRES")
        if not self.source:
            unavailable(
                "no PostgreSQL: source .ci/services to start a throwaway server"
            )

    def fill(self, schema, tables):
        import psycopg
        from psycopg import sql

        schema += uuid.uuid4().hex[:8]
        types = {"int64": "bigint", "int32": "integer", "double": "numeric"}
        types |= {"date32[day]": "date", "timestamp[us]": "timestamp"}
        with psycopg.connect(self.source) as db:
            db.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(schema)))
            for name, rows in tables.items():
                table = sql.Identifier(schema, name).as_string(db)
                layout = ", ".join(
                    f'"{f.name}" {types.get(str(f.type), "text")}' for f in rows.schema
                )
                db.execute(f"CREATE TABLE {table} ({layout})")
                csv.write_csv(rows, text := pa.BufferOutputStream())
                with db.cursor().copy(f"COPY {table} FROM STDIN CSV HEADER") as copy:
                    copy.write(text.getvalue().to_pybytes())
        return schema


class Spark:
    def __init__(self, folder):
        try:
            from pyspark.sql import SparkSession
        except ImportError:
            unavailable("no Spark: pip install 'ehrbook[spark]'")
        if not shutil.which("java"):
            unavailable("no Spark: it needs Java")
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        self.folder = folder
        self.source = SparkSession.builder.config(
            map={
                "spark.master": "local[1]",
                "spark.ui.enabled": False,
                "spark.ui.showConsoleProgress": False,
                "spark.driver.host": "127.0.0.1",
                "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
                "spark.sql.shuffle.partitions": 1,
                "spark.sql.adaptive.enabled": False,
                "spark.sql.codegen.wholeStage": False,
                "spark.sql.session.timeZone": "America/New_York",
                "spark.sql.warehouse.dir": str(folder / "warehouse"),
            }
        ).getOrCreate()

    def fill(self, schema, tables):
        schema = "cdm_" + uuid.uuid4().hex[:8]  # its catalog allows no odd names
        self.source.sql(f"CREATE SCHEMA {schema}")
        for name, rows in tables.items():
            name = name.replace(" ", "_")
            pq.write_table(rows, path := self.folder / f"{schema}_{name}.parquet")
            self.source.sql(
                f"CREATE TABLE {schema}.{name} USING parquet LOCATION '{path}'"
            )
        return schema


@pytest.fixture(scope="module", params=[DuckDB, Postgres, Spark])
def engine(request, tmp_path_factory):
    engine = request.param(tmp_path_factory.mktemp("engine"))
    yield engine
    if isinstance(engine, Spark):
        engine.source.stop()


def typed(folder):
    """A folder's tables, with the types that a database would give them."""
    tables = {}
    for path in [*folder.glob("*.csv"), *folder.glob("*.parquet")]:
        tables[path.stem] = duckdb.connect().execute(f"FROM '{path}'").to_arrow_table()
    return tables


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    folder = eb.simulate_hospital(tmp_path_factory.mktemp("hospital"), scale=0.01)
    return folder, typed(folder), eb.read_omop(folder, "srd")


def test_the_tiny_case_under_odd_names(engine, omop_tiny, assert_same):
    tables = {
        name.upper(): rows.rename_columns([c.upper() for c in rows.column_names])
        for name, rows in typed(omop_tiny).items()
    }
    schema = engine.fill(ODD_SCHEMA, tables)
    for cohort in ["covid"] if isinstance(engine, Spark) else ["covid", "inpatient"]:
        ours = eb.read_omop(engine.source, cohort, schema=schema)
        assert_same(ours, eb.read_omop(omop_tiny, cohort))


def test_a_simulated_hospital(engine, hospital, assert_same):
    _, tables, expected = hospital
    schema = engine.fill("hospital", tables)
    assert len(expected.events) > 10_000
    assert "risk_factor" in set(expected.events.family)
    assert_same(eb.read_omop(engine.source, "srd", schema=schema), expected)


def test_a_study_of_ones_own(engine, tables, save, assert_same):
    entries = """cohort_definition_id,subject_id,cohort_start_date,cohort_end_date
        7,7,2019-02-10,2019-02-10
        8,3,2020-05-01,2020-05-02"""
    tables = {
        k: tables[k] for k in ("person", "visit_occurrence", "condition_occurrence")
    }
    # Spark's session is in New York, where this time was skipped by the clocks.
    skipped = "2019-03-10 02:30:00"
    tables["visit_occurrence"].iloc[-1, 5:7] = skipped[:10], skipped
    tables["condition_occurrence"].iloc[0, 1:5] = "7", "1", skipped[:10], skipped
    folder = save(tables | {"my cohort": entries})
    schema = engine.fill("study", typed(folder))
    study = (
        replace(STUDY, cohort_table="my_cohort") if isinstance(engine, Spark) else STUDY
    )
    ours = eb.read_omop(engine.source, study, schema=schema)
    assert list(ours.stays.stay_id) == [701]
    assert_same(ours, eb.read_omop(folder, STUDY))


def test_an_engines_error_does_not_quote_the_patient(engine, tables):
    tables["person"].loc[0, "year_of_birth"] = "Mrs" + " Secret"
    wanted = ("person", "visit_occurrence")
    schema = engine.fill("bad", {k: pa.Table.from_pandas(tables[k]) for k in wanted})
    with pytest.raises(eb.InputError, match=r"not run a query|year_of_birth") as caught:
        eb.read_omop(engine.source, schema=schema)
    assert "Secret" not in "".join(traceback.format_exception(caught.value))


def test_a_missing_schema_is_named(engine):
    engine.fill("present", {"person": pa.table({"person_id": [1]})})
    with pytest.raises(eb.InputError, match="'absent'"):
        eb.read_omop(engine.source, schema="absent")


def test_ids_held_as_floats_are_refused_and_the_file_is_untouched(tmp_path, omop_tiny):
    tables, engine = typed(omop_tiny), DuckDB(tmp_path)
    ids = tables["person"]["person_id"].cast(pa.float64(), safe=False)
    tables["person"] = tables["person"].set_column(0, "person_id", ids)
    engine.fill("cdm", tables)
    before = engine.source.read_bytes()
    with pytest.raises(eb.InputError, match=r"person\.person_id .* rounded"):
        eb.read_omop(engine.source, schema="cdm")
    assert engine.source.read_bytes() == before


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://me:{}@127.0.0.1:1/cdm",
        "postgresql://me:a/b@{}@127.0.0.1:1/cdm",
        "postgresql://127.0.0.1:1/cdm?password={}",
        "host=127.0.0.1 port=1 password = {}",
        "mssql+pyodbc://me:{}@127.0.0.1:1/cdm",
    ],
)
def test_a_password_is_refused_without_being_shown(template):
    secret = uuid.uuid4().hex
    with pytest.raises(eb.InputError, match="PGPASSWORD") as caught:
        eb.read_omop(template.format(secret))
    assert secret not in "".join(traceback.format_exception(caught.value))


def test_the_printed_sql_runs(hospital):
    _, tables, expected = hospital
    db = duckdb.connect()
    for name, rows in tables.items():
        db.register(name, rows)
    stays = db.execute(eb.cohort_sql("srd")).df()
    assert set(stays.stay_id) == set(expected.stays.stay_id)
