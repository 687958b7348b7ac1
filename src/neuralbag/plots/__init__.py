"""Pictures of fitted models, in the manner of scikit-learn's Displays. Matplotlib loads only to draw."""

from ._calibration import CalibrationDisplay
from ._epochs import EpochDisplay
from ._importance import ImportanceDisplay
from ._predictions import PredictionDisplay
from ._size import SizeDisplay
from ._summary import SummaryDisplay
from ._waterfall import WaterfallDisplay

__all__ = [
    "CalibrationDisplay",
    "EpochDisplay",
    "ImportanceDisplay",
    "PredictionDisplay",
    "SizeDisplay",
    "SummaryDisplay",
    "WaterfallDisplay",
]
