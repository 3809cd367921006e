"""The tables of OMOP CDM 5.4 that the hospital fills, and a writer for them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from .course import timestamps

# Every column of each table, in the published order.
_COLUMNS = {
    "person": """person_id gender_concept_id year_of_birth month_of_birth day_of_birth
        birth_datetime race_concept_id ethnicity_concept_id location_id provider_id
        care_site_id person_source_value gender_source_value gender_source_concept_id
        race_source_value race_source_concept_id ethnicity_source_value
        ethnicity_source_concept_id""",
    "observation_period": """observation_period_id person_id
        observation_period_start_date observation_period_end_date
        period_type_concept_id""",
    "visit_occurrence": """visit_occurrence_id person_id visit_concept_id
        visit_start_date visit_start_datetime visit_end_date visit_end_datetime
        visit_type_concept_id provider_id care_site_id visit_source_value
        visit_source_concept_id admitted_from_concept_id admitted_from_source_value
        discharged_to_concept_id discharged_to_source_value
        preceding_visit_occurrence_id""",
    "visit_detail": """visit_detail_id person_id visit_detail_concept_id
        visit_detail_start_date visit_detail_start_datetime visit_detail_end_date
        visit_detail_end_datetime visit_detail_type_concept_id provider_id care_site_id
        visit_detail_source_value visit_detail_source_concept_id
        admitted_from_concept_id admitted_from_source_value discharged_to_source_value
        discharged_to_concept_id preceding_visit_detail_id parent_visit_detail_id
        visit_occurrence_id""",
    "condition_occurrence": """condition_occurrence_id person_id condition_concept_id
        condition_start_date condition_start_datetime condition_end_date
        condition_end_datetime condition_type_concept_id condition_status_concept_id
        stop_reason provider_id visit_occurrence_id visit_detail_id
        condition_source_value condition_source_concept_id
        condition_status_source_value""",
    "drug_exposure": """drug_exposure_id person_id drug_concept_id
        drug_exposure_start_date drug_exposure_start_datetime drug_exposure_end_date
        drug_exposure_end_datetime verbatim_end_date drug_type_concept_id stop_reason
        refills quantity days_supply sig route_concept_id lot_number provider_id
        visit_occurrence_id visit_detail_id drug_source_value drug_source_concept_id
        route_source_value dose_unit_source_value""",
    "procedure_occurrence": """procedure_occurrence_id person_id procedure_concept_id
        procedure_date procedure_datetime procedure_end_date procedure_end_datetime
        procedure_type_concept_id modifier_concept_id quantity provider_id
        visit_occurrence_id visit_detail_id procedure_source_value
        procedure_source_concept_id modifier_source_value""",
    "measurement": """measurement_id person_id measurement_concept_id measurement_date
        measurement_datetime measurement_time measurement_type_concept_id
        operator_concept_id value_as_number value_as_concept_id unit_concept_id
        range_low range_high provider_id visit_occurrence_id visit_detail_id
        measurement_source_value measurement_source_concept_id unit_source_value
        unit_source_concept_id value_source_value measurement_event_id
        meas_event_field_concept_id""",
    "death": """person_id death_date death_datetime death_type_concept_id
        cause_concept_id cause_source_value cause_source_concept_id""",
    "note": """note_id person_id note_date note_datetime note_type_concept_id
        note_class_concept_id note_title note_text encoding_concept_id
        language_concept_id provider_id visit_occurrence_id visit_detail_id
        note_source_value note_event_id note_event_field_concept_id""",
    "cdm_source": """cdm_source_name cdm_source_abbreviation cdm_holder
        source_description source_documentation_reference cdm_etl_reference
        source_release_date cdm_release_date cdm_version cdm_version_concept_id
        vocabulary_version""",
    "concept": """concept_id concept_name domain_id vocabulary_id concept_class_id
        standard_concept concept_code valid_start_date valid_end_date invalid_reason""",
    "vocabulary": """vocabulary_id vocabulary_name vocabulary_reference
        vocabulary_version vocabulary_concept_id""",
    "domain": "domain_id domain_name domain_concept_id",
    "concept_class": "concept_class_id concept_class_name concept_class_concept_id",
    "concept_ancestor": """ancestor_concept_id descendant_concept_id
        min_levels_of_separation max_levels_of_separation""",
}


def _type(column: str) -> pa.DataType:
    """The CDM names its columns so regularly that the name gives the type."""
    if column in ("domain_id", "vocabulary_id", "concept_class_id"):
        return pa.string()
    if column.endswith(("_id", "_of_birth", "_separation", "refills", "_supply")):
        return pa.int32()
    if column.startswith(("value_as_number", "range_", "quantity")):
        return pa.float64()
    if column.endswith("_datetime"):
        return pa.timestamp("s")
    return pa.date32() if column.endswith("_date") else pa.string()


SCHEMAS = {
    table: pa.schema([(column, _type(column)) for column in columns.split()])
    for table, columns in _COLUMNS.items()
}
_procedure = SCHEMAS["procedure_occurrence"]  # the one quantity that is whole
SCHEMAS["procedure_occurrence"] = _procedure.set(
    _procedure.get_field_index("quantity"), pa.field("quantity", pa.int32())
)


def when(
    prefix: str, minute: Any, date_only: np.ndarray | None = None
) -> dict[str, pa.Array]:
    """The pair of columns ``prefix_date`` and ``prefix_datetime``."""
    times = timestamps(minute)
    return {
        f"{prefix}_date": pa.array(times.astype("datetime64[D]")),
        f"{prefix}_datetime": pa.array(times, mask=date_only),
    }


class Writer:
    """Appends rows to one file for each table, so that memory stays flat."""

    def __init__(self, folder: Path, file_format: str) -> None:
        kind = parquet.ParquetWriter if file_format == "parquet" else csv.CSVWriter
        self._files = {
            table: kind(str(folder / f"{table}.{file_format}"), schema)
            for table, schema in SCHEMAS.items()
        }
        self._rows = dict.fromkeys(SCHEMAS, 0)

    def append(self, table: str, n: int, columns: Mapping[str, Any]) -> None:
        """Add `n` rows. A single value fills its column, and the rest stay empty.

        The table's own id is numbered here unless it is given.
        """
        schema = SCHEMAS[table]
        if unknown := set(columns) - set(schema.names):
            raise KeyError(f"{table} has no column {unknown}")
        columns = {f"{table}_id": self._rows[table] + 1 + np.arange(n), **columns}
        self._rows[table] += n
        arrays = []
        for field in schema:
            values = columns.get(field.name)
            if isinstance(values, np.ndarray | pd.Series | list):
                values = pa.array(values, from_pandas=True)
            elif not isinstance(values, pa.Array | pa.ChunkedArray):
                values = pa.repeat(pa.scalar(values, field.type), n)
            arrays.append(values.cast(field.type))
        self._files[table].write_table(pa.table(arrays, schema=schema))

    def close(self) -> None:
        for file in self._files.values():
            file.close()
