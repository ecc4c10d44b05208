"""Forward the events of ``hsgeo --json`` to the Processing dialog."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .translation import translate_text

if TYPE_CHECKING:
    from qgis.core import QgsProcessingFeedback

_REGRESSION_METRICS = ("r2", "rmse", "rpd")


class EventHandler:
    """Updates the progress bar and the log, and stores the result or the error.

    `labels` maps option names to their labels in the dialog, and `layer_names` maps temporary files
    to the layers of which they are copies.
    """

    def __init__(
        self, feedback: QgsProcessingFeedback, labels: dict[str, str], layer_names: dict[str, str]
    ) -> None:
        self.result: dict[str, Any] = {}
        self.error = ""
        self._feedback = feedback
        self._labels = labels
        self._layer_names = layer_names
        self._active_tasks: list[str] = []

    def handle_line(self, line: str) -> None:
        """Handle one line of hsgeo's output."""
        try:
            event = json.loads(line)
            kind = event["event"]
        except (ValueError, TypeError, KeyError):  # GDAL output or a traceback
            self._feedback.pushConsoleInfo(line)
            return
        message = "".join(map(self._format_part, event.get("parts", ())))
        if kind == "error":
            self.error = message
        elif kind == "warning":
            self._feedback.pushWarning(message)
        elif kind == "result":
            self.result = event
            for sentence in _summarize_result(event):
                self._feedback.pushInfo(sentence)
        elif message:
            self._feedback.pushInfo(message)
        elif kind == "progress":
            self._update_progress(event["task"], event["done"], event["total"])

    def _update_progress(self, task: str, done: int, total: int) -> None:
        """Show the progress of the outermost task. Tasks nest, such as a search in validation."""
        if task not in self._active_tasks:
            self._active_tasks.append(task)
            if len(self._active_tasks) == 1:
                self._feedback.setProgressText(task)
        if task == self._active_tasks[0]:
            self._feedback.setProgress(100 * done / max(total, 1))
        if done == total:
            self._active_tasks.remove(task)

    def _format_part(self, part: str | dict[str, str]) -> str:
        """Return a part of a message, which is text or a reference to an option."""
        if isinstance(part, str):
            return f'"{self._layer_names[part]}"' if part in self._layer_names else part
        label = self._labels.get(part["option"], part["option"])
        return f'"{label}" = {part["value"]}' if part["value"] else f'"{label}"'


def _format_interval(metric: str, scores: dict[str, Any]) -> Iterator[str]:
    lower, upper = (scores.get(f"{metric.lower()}_{bound}") for bound in ("lower", "upper"))
    if lower is not None:
        metric = translate_text(metric)
        yield translate_text(
            "The 95% interval of the {metric} is {lower:.3g} to {upper:.3g}.",
            metric=metric,
            lower=lower,
            upper=upper,
        )


def _summarize_result(result: dict[str, Any]) -> Iterator[str]:
    """Yield the log lines that summarize a result event."""
    # If samples were dropped, a warning has already reported both counts.
    if result.get("samples_dropped") == 0 and result.get("trained_now", True):
        yield translate_text(
            "All {samples_used:,} samples were used.", samples_used=result["samples_used"]
        )
    if validation := result.get("validation"):
        yield translate_text(
            "The model's held-out scores ({description}):", description=validation["description"]
        )
        if result["task"] == "classification":
            yield translate_text(
                "Overall accuracy {overall_accuracy:.3f}, kappa {kappa:.3f}", **validation
            )
            yield from _format_interval("accuracy", validation)
        for target in result.get("targets", ()):
            if scores := target["validation"]:
                metrics = (
                    f"{name.upper()} {scores[name]:.4g}"
                    for name in _REGRESSION_METRICS
                    if scores[name] is not None
                )
                yield f"{target['target']} {target['unit']}".strip() + ": " + ", ".join(metrics)
                yield from _format_interval("RMSE", scores)
    if suspect_count := result.get("suspects"):
        yield translate_text(
            "Samples with a probably wrong label or value: {suspect_count:,}. Check them.",
            suspect_count=suspect_count,
        )
    for reason, count in result.get("flagged", {}).items():
        yield translate_text(
            "{count:,} of {rows:,} spectra are flagged: {reason}.",
            count=count,
            rows=result["rows"],
            reason=translate_text(reason),
        )
    if result["kind"] == "ingested":
        quantity = translate_text(result.get("quantity", "reflectance"))
        yield translate_text("The scene contains {quantity}.", quantity=quantity)
        if (error := result.get("left_out_error")) is not None:
            yield translate_text(
                "The leave-one-out reflectance error of the ground targets is {error}.", error=error
            )
    elif result.get("simulated"):
        yield translate_text(
            "The model was trained on simulated data: its scores are not accuracy on real data."
        )
