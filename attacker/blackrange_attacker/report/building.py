"""From run folders to the page and its exports."""

from collections.abc import Iterable
from pathlib import Path

from blackrange_attacker.report.contents import Report, build_report
from blackrange_attacker.report.exports import export_all
from blackrange_attacker.report.page import render_page
from blackrange_shared.errors import UsageError
from blackrange_shared.files import write_atomically

__all__ = ["Report", "build_report", "write_report"]


def write_report(
    folders: Iterable[Path | str],
    out: Path | str,
    export: Path | str | None = None,
    *,
    title: str | None = None,
    gallery: bool = True,
) -> Report:
    """Write the page `out`, and tables and figures into the folder `export`."""
    out = Path(out)
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise UsageError(f"--out must name a file that ends in .html, not {out}.")
    if export is not None and Path(export).is_file():
        raise UsageError(f"--export {export} is a file. Give a folder.")
    report = build_report(folders, title)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, render_page(report, gallery=gallery).encode(errors="replace"))
    if export is not None:
        export_all(report, Path(export))
    return report
