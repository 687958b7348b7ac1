"""Write the models of the current format, which every later release must open, with their predictions.

Run in the folder `tests`, once for each new format: `python -m models.make_models`. It never replaces a
file, because the point of the files is that they are old.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from fault_tools import answers, houses

from neuralbag import NeuralBagClassifier, NeuralBagRegressor
from neuralbag._fit.portfolio import QUICK
from neuralbag._model.file import FORMAT_VERSION

# Between them: every view, both embeddings, and a log link.
NETWORKS = [
    replace(QUICK, hidden=(8,), views=("scaled", "ranks", "counts", "crosses"), log_link=1.5),
    replace(QUICK, hidden=(8, 4), activation="silu", views=("linear",), embedding_activation="tanh"),
]


def with_notes(X):
    return X.assign(
        years=1 + X.index % 4 / 2,
        waited=pd.to_timedelta(X.index % 7, "h"),
        note=[
            f"{street} near {town}, floor {row % 40}"
            for row, (street, town) in enumerate(zip(X.street, X.town, strict=True))
        ],
    )


def main():
    folder, (X, y), rows = Path(__file__).parent, houses(600), with_notes(houses(12, seed=1)[0])
    rows.loc[0, "town"], rows.loc[1, "area"], rows.loc[2, "sold_on"], rows.loc[3, "area"] = (
        "Oslo",
        None,
        None,
        900,
    )
    settings = {
        "networks": NETWORKS,
        "n_estimators": 4,
        "max_epochs": 30,
        "text_features": ["note"],
        "random_state": 0,
    }
    models = {
        "regressor": NeuralBagRegressor(**settings, exposure="years").fit(
            with_notes(X), np.maximum(y - 250, 0)
        ),
        "classifier": NeuralBagClassifier(**settings, threshold="f1", pos_label="fair").fit(
            with_notes(X), np.where(y > 600, "high", "fair")
        ),
    }
    expected = {"rows": json.loads(rows.to_json(orient="records", date_format="iso", double_precision=15))}
    expected |= {name: answers(model, rows).tolist() for name, model in models.items()}
    with (folder / f"format_{FORMAT_VERSION}.json").open("x") as file:
        file.write(json.dumps(expected) + "\n")
    for name, model in models.items():
        model.save(folder / f"format_{FORMAT_VERSION}_{name}.nbag")


if __name__ == "__main__":
    main()
