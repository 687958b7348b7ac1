"""Every feature's time, through the library and the command line, beside the peer that a user would pick.

    python benchmarks/features.py

The tables are generated, with 16 numbers and 4 text columns, and took no part in any tuning. A peer's
"command" is the shortest Python script that does the same job.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from mapie.regression import CrossConformalRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.preprocessing import OrdinalEncoder, RobustScaler

import neuralbag
from neuralbag._encoding.encoding import learn_encoding

TEXT = [f"text{i}" for i in range(4)]
CATBOOST = f"import pandas as pd, catboost; m = catboost.CatBoostRegressor(verbose=0, cat_features={TEXT}); "


def table(n_rows):
    rng = np.random.default_rng(n_rows)
    X = pd.DataFrame(rng.lognormal(0, 0.5, (n_rows, 16)).round(4)).add_prefix("x")
    y = np.sin(2 * X.x0) + X.x1 * np.log(X.x2) + (X.x3 > 1) + rng.normal(0, 0.3, n_rows)
    for name, n_levels in zip(TEXT, (2, 5, 20, 100), strict=True):
        codes = rng.integers(n_levels, size=n_rows)
        X[name], y = np.array([f"level {i}" for i in range(n_levels)])[codes], y + np.cos(codes) / 2
    return X, y.rename("y")


def seconds(call):
    """The median of as many calls as fit in a second."""
    times = []
    while sum(times) < 1:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return np.median(times)


def show(job, ours, peer_name="", peer=None):
    def written(value):
        unit, name = next(pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if value >= pair[0])
        return f"{value / unit:.3g} {name}"

    mine, theirs = seconds(ours), peer and seconds(peer)
    beside = f"{written(theirs)} | {mine / theirs:.2f}" if theirs else " |"
    print(f"| {job} | {written(mine)} | {peer_name} | {beside} |", flush=True)


def python(*arguments, **environment):
    return lambda: subprocess.run(
        [sys.executable, *arguments], check=True, capture_output=True, env=os.environ | environment
    )


def command(line, **environment):
    return python("-m", "neuralbag", *line.split(), **environment)


def catboost(**parameters):
    return CatBoostRegressor(verbose=0, allow_writing_files=False, **parameters)


def library():
    (X, y), (big, _), ours, peer = (
        table(5000),
        table(1_000_000),
        neuralbag.NeuralBagRegressor(random_state=0),
        catboost(cat_features=TEXT),
    )
    show(
        "import",
        python("-c", "from neuralbag import NeuralBagRegressor"),
        "CatBoost",
        python("-c", "import catboost"),
    )
    for n in (200, 5000):
        show(
            f"fit {n:,} rows",
            lambda n=n: ours.fit(X[:n], y[:n]),
            "CatBoost",
            lambda n=n: peer.fit(X[:n], y[:n]),
        )
    encoder = make_column_transformer((OrdinalEncoder(), TEXT), remainder=RobustScaler())
    for rows in (X[:200], big):
        show(
            f"encode {len(rows):,} rows",
            lambda r=rows: learn_encoding(r).encode(r),
            "scikit-learn",
            lambda r=rows: encoder.fit_transform(r),
        )
    for rows in (X[:1], big):
        show(
            f"predict {len(rows):,} from a frame",
            lambda r=rows: ours.predict(r),
            "CatBoost",
            lambda r=rows: peer.predict(r),
        )
    numbers = X.drop(columns=TEXT).to_numpy()
    plain, plain_peer = (
        neuralbag.NeuralBagRegressor(random_state=0).fit(numbers, y),
        catboost().fit(numbers, y),
    )
    show(
        "predict 1 from NumPy",
        lambda: plain.predict(numbers[:1]),
        "CatBoost",
        lambda: plain_peer.predict(numbers[:1]),
    )
    mapie = CrossConformalRegressor(catboost(), confidence_level=0.9).fit_conformalize(numbers, y)
    for rows in (numbers[:1], numbers):
        show(
            f"intervals for {len(rows):,}",
            lambda r=rows: plain.predict_interval(r),
            "MAPIE on CatBoost",
            lambda r=rows: mapie.predict_interval(r),
        )
    show(
        "importance, 5,000 rows",
        lambda: ours.oob_importance(X, y),
        "scikit-learn on CatBoost",
        lambda: permutation_importance(peer, X, y),
    )
    forest = RandomForestRegressor(n_jobs=-1, random_state=0).fit(numbers, y)
    show(
        "`oob_size_curve`, 100 trees",
        lambda: neuralbag.oob_size_curve(forest, numbers, y),
        "one refit of the forest",
        lambda: forest.fit(numbers, y),
    )
    show("save", lambda: ours.save("m.nbag"), "CatBoost", lambda: peer.save_model("m.cbm"))
    show("load", lambda: neuralbag.load("m.nbag"), "CatBoost", lambda: catboost().load_model("m.cbm"))
    show(
        "export",
        lambda: plain.to_onnx("m.onnx"),
        "CatBoost",
        lambda: plain_peer.save_model("c.onnx", format="onnx"),
    )
    show("report, 5,000 rows", lambda: ours.report("m.html", X, y))


def command_line():
    for n in (200, 1_000_000):
        pd.concat(table(n), axis=1).to_csv(f"{n}.csv", index=False)
    fit, peer_fit = (
        "fit 200.csv --target y --out s.nbag",
        python(
            "-c", CATBOOST + "X = pd.read_csv('200.csv'); y = X.pop('y'); m.fit(X, y).save_model('s.cbm')"
        ),
    )
    show("`--help`", command("--help"))
    show(
        "`fit`, 200 rows, first on a machine",
        command(fit, NUMBA_CACHE_DIR=str(Path("empty").absolute())),
        "CatBoost",
        peer_fit,
    )
    show("`fit`, 200 rows, later", command(fit), "CatBoost", peer_fit)
    for n in (200, 1_000_000):
        script = f"X = pd.read_csv('{n}.csv').drop(columns='y'); "
        script += "pd.Series(m.load_model('m.cbm').predict(X)).to_csv('c.csv')"
        show(
            f"`predict`, {n:,} rows",
            command(f"predict m.nbag {n}.csv --out p.csv"),
            "CatBoost",
            python("-c", CATBOOST + script),
        )
    for line in (
        "evaluate m.nbag 200.csv",
        "export m.nbag m.onnx",
        "size 200.csv --target y",
        f"{fit} --report s.html",
    ):
        show(f"`{line.split()[0]}{' --report' * ('--report' in line)}`, small", command(line))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    neuralbag.NeuralBagRegressor().fit(*table(50)).predict_interval(table(50)[0])  # compile
    print("| job | neuralbag | peer | its time | ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        library()
        command_line()
