"""Format a model's bands and validation results for the terminal."""

from collections.abc import Iterator

from rich.table import Table

from hsgeo.cli.results import Summary
from hsgeo.cli.tables import build_table
from hsgeo.messages import Text
from hsgeo.report.summaries import format_number


def format_model_bands(model: Summary) -> Text:
    """List the wavelengths that a model reads or, without any, its band numbers."""
    if model["wavelength_nm"] is None:
        number_list = ", ".join(map(str, model["band_numbers"]))
        return t"Selected bands: {number_list}."
    wavelength_list = ", ".join(f"{round(value, 1):g}" for value in model["wavelength_nm"])
    return t"Selected wavelengths in nm: {wavelength_list}."


def format_accuracy_details(validation: Summary) -> Iterator[Text]:
    """Yield the accuracy's interval, and the count of unrecognized samples."""
    lower, upper = validation["accuracy_lower"], validation["accuracy_upper"]
    if lower is not None:
        yield t"The 95% interval of the accuracy is {lower:.3f} to {upper:.3f}."
    if sample_count := validation["unrecognised"]:
        yield t"Unrecognised held-out samples, which count as errors: {sample_count:,}."


def format_rmse_details(row: Summary) -> Iterator[Text]:
    """Yield the interval of one target's RMSE, and the count of unrecognized samples."""
    target, lower, upper = row["target"], row["rmse_lower"], row["rmse_upper"]
    if lower is not None:
        yield t"{target}: the 95% interval of the RMSE is {lower:.4g} to {upper:.4g}."
    if sample_count := row["unrecognised"]:
        yield t"{target}: unrecognised held-out samples, which are not scored: {sample_count:,}."


def build_class_comparison_table(rows: list[Summary]) -> Table:
    """Return each recipe's held-out scores, followed by its calibration scores."""

    def format_row(row: Summary) -> list[Text | str]:
        return [
            row["recipe"],
            format_number(row["overall_accuracy"]),
            _format_interval(row["accuracy_lower"], row["accuracy_upper"], ".2f"),
            format_number(row["kappa"]),
            format_number(row["calibration_accuracy"]),
            str(row["bands"]),
        ]

    headings = [t"recipe", t"overall accuracy", t"95% interval", t"kappa", t"calibration", t"bands"]
    return build_table(headings, map(format_row, rows))


def build_calibration_table(rows: list[Summary]) -> Table:
    """Return each regression's calibration scores, beside the interval of its held-out RMSE."""

    def format_row(row: Summary) -> list[Text | str]:
        return [
            f"{row['recipe']} {row['target']}",
            format_number(row["calibration_r2"]),
            format_number(row["calibration_rmse"], ".4g"),
            _format_interval(row["rmse_lower"], row["rmse_upper"], ".3g"),
        ]

    headings = [t"", t"calibration R2", t"calibration RMSE", t"95% interval of held-out RMSE"]
    return build_table(headings, map(format_row, rows))


def _format_interval(lower: float | None, upper: float | None, format_spec: str) -> Text | str:
    if lower is None:
        return "-"
    lower_text, upper_text = format_number(lower, format_spec), format_number(upper, format_spec)
    return t"{lower_text} to {upper_text}"
