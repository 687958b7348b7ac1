"""The columns that `predict` writes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._encoding.inputs import Inputs
from .._encoding.names import level_key, listed, tidy
from .._files.prediction_file import PredictionRows
from .._inspection.shapley import explain
from .._model.model import Model
from .._model.threshold import Threshold
from .._utils.threads import slices
from .reading import Complaints
from .terminal import printable

_MOST_VALUES = 2**22  # Shapley values held at once


class Predictor:
    def __init__(
        self,
        model: Model,
        complaints: Complaints,
        level: float | None,
        quantiles: list[float],
        threshold: float | None,
        positive: str | None,
        n_reasons: int,
        n_jobs: int,
    ) -> None:
        self._model, self._complaints, self._level, self._n_jobs = model, complaints, level, n_jobs
        self._labels = [] if model.target.classes is None else list(map(str, model.target.classes))
        if quantiles and self._labels:
            raise ValueError("--quantiles is for numbers, and this model predicts a class.")
        self._quantiles, self._n_reasons = quantiles, min(n_reasons, len(model.encoding.columns))
        if threshold is not None and positive is not None:
            self._model = replace(model, threshold=Threshold(threshold, find_label(positive, self._labels)))

    def frame(self, rows: PredictionRows) -> pd.DataFrame:
        inputs = self._complaints.encode(rows)
        columns = (self._classes if self._labels else self._numbers)(inputs)
        if self._n_reasons:
            columns |= self._reasons(inputs)
        if taken := [name for name in rows.kept if name in columns]:
            raise ValueError(
                f"--keep {taken[0]!r} is also the name of a column of the output. Rename that column."
            )
        frame = pd.DataFrame(dict(rows.kept.items()) | columns, copy=False)
        if rows.is_empty.any():  # each gets an empty line, so that the lines below stay beside their rows
            frame = frame.set_axis(np.flatnonzero(~rows.is_empty)).reindex(range(len(rows.is_empty)))
        return frame

    def _numbers(self, inputs: Inputs) -> dict[str, Any]:
        columns = {"prediction": self._model.predict(inputs, self._n_jobs)}
        if self._level is None and not self._quantiles:
            return columns
        spread = self._model.spread(inputs, self._n_jobs)  # its centres round differently from `predict`
        if self._level is not None:
            bounds = self._model.predict_interval(inputs, self._level, n_jobs=self._n_jobs, spread=spread)
            columns |= {"lower": bounds[:, 0], "upper": bounds[:, 1]}
        if self._quantiles:
            found = self._model.predict_quantiles(inputs, self._quantiles, self._n_jobs, spread)
            columns |= {
                f"quantile_{level:g}": own for level, own in zip(self._quantiles, found.T, strict=True)
            }
        return columns

    def _classes(self, inputs: Inputs) -> dict[str, Any]:
        probabilities, labels = self._model.predict(inputs, self._n_jobs), np.array(self._labels, object)
        columns = {"prediction": labels[self._model.choices(probabilities)]}
        columns |= {f"probability_{label}": probabilities[:, code] for code, label in enumerate(labels)}
        if self._level is not None:
            members = self._model.predict_set(probabilities, self._level)
            columns["set"] = np.array(["|".join(labels[row]) for row in members], object)
        return columns

    def _reasons(self, inputs: Inputs) -> dict[str, Any]:
        """For the number; of two classes, for the one that is looked for; of more, for the predicted."""
        model, rows, columns = self._model, np.arange(inputs.n_rows), {}
        outputs = np.full(len(rows), model.pos_label if self._labels else 0)
        if len(self._labels) > 2:
            outputs = model.choices(model.predict(inputs, self._n_jobs))
        values = np.empty((len(rows), len(model.encoding.columns)))
        for part in slices(len(rows), values.size * len(self._labels) // _MOST_VALUES):
            found = explain(model, inputs.take(part), None, self._n_jobs).values
            values[part] = found[np.arange(len(found)), :, outputs[part]]
        names = np.array([column.name for column in model.encoding.columns], object)
        order = np.argsort(-np.abs(values), axis=1, kind="stable")
        for rank, chosen in enumerate(order.T[: self._n_reasons], 1):
            effects = values[rows, chosen]
            columns[f"reason_{rank}"] = np.where(effects != 0, names[chosen], "")
            columns[f"reason_{rank}_effect"] = effects
        return columns


def find_label(wanted: str, labels: list[str]) -> int:
    if not labels:
        raise ValueError("--threshold and --positive are for classes, and this model predicts a number.")
    if wanted in labels:
        return labels.index(wanted)
    keys = [level_key(tidy(label)) for label in labels]
    if keys.count(key := level_key(tidy(wanted))) != 1:
        raise ValueError(f"--positive {wanted!r} is not one of the model's classes ({listed(labels, 12)}).")
    return keys.index(key)


def for_terminal(frame: pd.DataFrame) -> pd.DataFrame:
    """A file gets the cells as they are; a terminal would obey their control characters."""
    return frame.map(lambda cell: printable(cell) if isinstance(cell, str) else cell).rename(
        columns=printable
    )
