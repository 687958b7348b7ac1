"""The columns that `predict` writes."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._encoding.inputs import Inputs
from .._encoding.names import level_key, listed, tidy
from .._files.prediction_file import PredictionRows
from .._model.model import Model
from .terminal import printable


class Predictor:
    def __init__(
        self,
        model: Model,
        level: float | None,
        quantiles: list[float],
        threshold: float | None,
        positive: str | None,
        n_jobs: int,
    ) -> None:
        self._model, self._level, self._threshold, self._n_jobs = model, level, threshold, n_jobs
        self._labels = [] if model.target.classes is None else list(map(str, model.target.classes))
        if quantiles and self._labels:
            raise ValueError("--quantiles is for numbers, and this model predicts a class.")
        self._quantiles = quantiles
        self._positive = None if positive is None else _find_label(positive, self._labels)

    def frame(self, rows: PredictionRows) -> pd.DataFrame:
        columns = (self._classes if self._labels else self._numbers)(self._model.encode(rows.X))
        if rows.exposures is not None:
            columns["prediction"] = columns["prediction"] * rows.exposures
        if taken := [name for name in rows.kept if name in columns]:
            raise ValueError(
                f"--keep {taken[0]!r} is also the name of a column of the output. Rename that column."
            )
        return pd.DataFrame(dict(rows.kept.items()) | columns, copy=False)

    def _numbers(self, inputs: Inputs) -> dict[str, Any]:
        columns = {"prediction": self._model.predict(inputs, self._n_jobs)}
        if self._level is not None:
            bounds = self._model.predict_interval(inputs, self._level, n_jobs=self._n_jobs)
            columns |= {"lower": bounds[:, 0], "upper": bounds[:, 1]}
        if self._quantiles:
            found = self._model.predict_quantiles(inputs, self._quantiles, self._n_jobs)
            columns |= {
                f"quantile_{level:g}": own for level, own in zip(self._quantiles, found.T, strict=True)
            }
        return columns

    def _classes(self, inputs: Inputs) -> dict[str, Any]:
        probabilities, labels = self._model.predict(inputs, self._n_jobs), np.array(self._labels, object)
        columns = {"prediction": labels[self._choices(probabilities)]}
        columns |= {f"probability_{label}": probabilities[:, code] for code, label in enumerate(labels)}
        if self._level is not None:
            members = self._model.predict_set(probabilities, self._level)
            columns["set"] = np.array(["|".join(labels[row]) for row in members], object)
        return columns

    def _choices(self, probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
        if self._threshold is not None:  # below it, the likeliest of the other classes
            reached = probabilities[:, self._positive] >= self._threshold
            probabilities = probabilities.copy()
            probabilities[:, self._positive] = np.where(reached, np.inf, -np.inf)
        return probabilities.argmax(axis=1)


def _find_label(wanted: str, labels: list[str]) -> int:
    if not labels:
        raise ValueError("--threshold is for classes, and this model predicts a number.")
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
