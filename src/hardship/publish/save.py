"""From an analysis's output to the files of share/ and private/."""

from pathlib import Path

import polars as pl

from hardship.options import DisclosureOptions
from hardship.publish import folder, render, report
from hardship.publish.disclosure import release
from hardship.publish.output import Output
from hardship.publish.spreadsheets import csv_bytes, workbook_bytes

REPORT = "share/report.html"


def _private_files(output: Output) -> dict[str, bytes]:
    usage = output.usage
    counts = {"used": usage.used, **{f"left out: {why}": n for why, n in usage.left_out.items()}}
    rows_used = pl.DataFrame({usage.unit: list(counts), "count": [int(n) for n in counts.values()]})
    tables = output.exact_tables | {"rows_used": rows_used}
    files = {f"tables/{name}.csv": csv_bytes(data) for name, data in tables.items()}
    if output.rows is not None:
        files["rows.csv"] = csv_bytes(output.rows)
    if output.model is not None:
        files["model.json"] = output.model.model_dump_json().encode()
    return files | {name: content() for name, content in output.private_files.items()}


def report_page(output: Output, policy: DisclosureOptions) -> str:
    chapter, _, _ = report.chapter(output, release(output.sheets, policy), policy)
    return report.page(output.title, [chapter], policy)


def save(output: Output, policy: DisclosureOptions, directory: Path) -> Path:
    released = release(output.sheets, policy)
    chapter, pictures, pages = report.chapter(output, released, policy)
    files = {
        REPORT: report.page(output.title, [chapter], policy).encode(),
        "share/tables.xlsx": workbook_bytes({name: (t.sheet.title, t.data) for name, t in released.items()}),
        **{f"share/tables/{name}.csv": csv_bytes(table.data) for name, table in released.items()},
        **{f"share/figures/{name}.png": render.png(picture) for name, picture in pictures.items()},
        **{f"share/{name}": html.encode() for name, html in pages.items()},
        **{f"private/{name}": content for name, content in _private_files(output).items()},
    }
    folder.commit(directory, files)
    return directory / REPORT
