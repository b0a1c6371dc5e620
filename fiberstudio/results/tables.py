"""The tables of one volume's result."""

import polars as pl

from fiberstudio.core.result import Result
from fiberstudio.export.tables import table_of
from fiberstudio.metrics.definitions import definitions_table
from fiberstudio.metrics.histograms import histogram_table
from fiberstudio.results.record import settings_table


def result_tables(result: Result) -> dict[str, pl.DataFrame]:
    standard = {"fibers": result.fibers, "slices": result.slices, "junctions": result.junctions}
    return standard | {"histograms": histogram_table(result)} | result.extra_tables


def result_sheets(result: Result) -> dict[str, pl.DataFrame]:
    """The sheets of one volume's workbook."""
    tables = {"summary": table_of([result.summary])} | result_tables(result)
    definitions = definitions_table(column for table in tables.values() for column in table.columns)
    return tables | {"definitions": definitions, "settings": settings_table(result.tracing.run)}
