"""Every feature's time, through the library and the command line, beside the peer that a user would pick.

    python benchmarks/features.py [--parts fitting predicting inspecting commands cold]

The tables are generated, with 16 numbers and 4 columns of categories, and took no part in any tuning. A
peer's "command" is the shortest Python script that does the same job.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor, Pool
from lightgbm import LGBMRegressor
from mapie.regression import CrossConformalRegressor
from scipy.stats import ks_2samp
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.inspection import permutation_importance
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.preprocessing import OrdinalEncoder, RobustScaler

import neuralbag
from neuralbag._encoding.encoding import learn_encoding

CATEGORIES = [f"level{i}" for i in range(4)]
CATBOOST = (
    f"import pandas as pd, catboost as c; m = c.CatBoostRegressor(verbose=0, cat_features={CATEGORIES}); "
)
SMALL, MEDIUM, LARGE, HUGE = 200, 5_000, 50_000, 1_000_000
QUANTILES = [0.1, 0.5, 0.9]


@cache
def table(n_rows):
    rng = np.random.default_rng(n_rows)
    X = pd.DataFrame(rng.lognormal(0, 0.5, (n_rows, 16)).round(4)).add_prefix("x")
    y = np.sin(2 * X.x0) + X.x1 * np.log(X.x2) + (X.x3 > 1) + rng.normal(0, 0.3, n_rows)
    for name, n_levels in zip(CATEGORIES, (2, 5, 20, 100), strict=True):
        codes = rng.integers(n_levels, size=n_rows)
        X[name], y = np.array([f"level {i}" for i in range(n_levels)])[codes], y + np.cos(codes) / 2
    return X, y.rename("y")


@cache
def reviews(n_rows):
    """Twenty words in each, from 5,000 whose frequencies follow Zipf's law."""
    rng = np.random.default_rng(n_rows)
    vocabulary = np.array(["".join(letters) for letters in rng.choice(list("abcdeklmnoprst"), (5000, 6))])
    words = (5000 ** rng.random((n_rows, 20))).astype(int) - 1
    y = rng.normal(size=5000)[words].sum(axis=1) + rng.normal(size=n_rows)
    return pd.DataFrame({"review": [" ".join(row) for row in vocabulary[words]]}), y


def seconds(call):
    """The median of as many calls as fit in a second, and of at least three if each takes under eight."""
    times = []
    while sum(times) < 1 or (len(times) < 3 and times[0] < 8):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return np.median(times)


def show(job, ours, peer_name="", peer=None, *arguments):
    """Both sides are called with the `arguments`."""

    def written(value):
        unit, name = next(pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")) if value >= pair[0])
        return f"{value / unit:.3g} {name}"

    mine, theirs = (side and seconds(lambda side=side: side(*arguments)) for side in (ours, peer))
    beside = f"{written(theirs)} | {mine / theirs:.2f}" if theirs else " |"
    print(f"| {job} | {written(mine)} | {peer_name} | {beside} |", flush=True)


def python(*arguments, cold=False):
    def run():
        environment = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=os.getcwd())} if cold else {}
        subprocess.run(
            [sys.executable, *arguments], check=True, capture_output=True, env=os.environ | environment
        )

    return run


def command(line, cold=False):
    return python("-m", "neuralbag", *line.split(), cold=cold)


def script(code):
    return python("-c", CATBOOST + code)


def regressor(**parameters):
    return neuralbag.NeuralBagRegressor(random_state=0, **parameters)


def catboost(kind=CatBoostRegressor, **parameters):
    return kind(verbose=0, allow_writing_files=False, **{"cat_features": CATEGORIES} | parameters)


def lightgbm(X, y, **parameters):
    return LGBMRegressor(verbose=-1, **parameters).fit(X.astype(dict.fromkeys(CATEGORIES, "category")), y)


@cache
def models():
    """Ours and CatBoost, fitted on the medium table and saved."""
    ours, peer = (model.fit(*table(MEDIUM)) for model in (regressor(), catboost()))
    ours.save("m.nbag"), peer.save_model("m.cbm")
    return ours, peer


def fitting():
    show("import", python("-c", "from neuralbag import load"), "CatBoost", python("-c", "import catboost"))
    encoder = make_column_transformer((OrdinalEncoder(), CATEGORIES), remainder=RobustScaler())
    for n in (SMALL, HUGE):
        sides = lambda X: learn_encoding(X).encode(X), "scikit-learn", encoder.fit_transform
        show(f"encode {n:,} rows", *sides, table(n)[0])
    for n in (SMALL, MEDIUM, LARGE):
        show(f"fit {n:,} rows", regressor().fit, "CatBoost", catboost().fit, *table(n))
    for n in (SMALL, LARGE):
        (X, y), rising = table(n), {"x3": 1}
        show(f"`effort=0.05`, {n:,} rows", regressor(effort=0.05).fit, "LightGBM", lightgbm, X, y)
        sides = regressor(loss="poisson").fit, "CatBoost", catboost(loss_function="Poisson").fit
        show(f"Poisson loss, {n:,} rows", *sides, X, np.random.default_rng(0).poisson(np.exp(y / 4)))
        sides = regressor(monotonic_cst=rising).fit, "CatBoost", catboost(monotone_constraints=rising).fit
        show(f"a constraint, {n:,} rows", *sides, X, y)
    for n in (SMALL, MEDIUM):
        (X, y), ours = table(n), neuralbag.NeuralBagClassifier(threshold="f1", random_state=0)
        peer = TunedThresholdClassifierCV(catboost(CatBoostClassifier, cat_features=None), scoring="f1")
        sides = ours.fit, "scikit-learn on CatBoost", peer.fit
        show(f"a threshold, {n:,} rows", *sides, X.drop(columns=CATEGORIES), y > 2)
        X, y = reviews(n)
        peer = catboost(cat_features=None, text_features=["review"])
        show(f"fit text, {n:,} rows", regressor().fit, "CatBoost", peer.fit, X, y)
        sides = regressor().fit, "CatBoost", catboost(cat_features=None).fit
        show(f"fit a sparse matrix, {n:,} rows", *sides, TfidfVectorizer().fit_transform(X.review), y)
    sides = regressor().fit, "HistGradientBoosting", HistGradientBoostingRegressor().fit
    show(
        "fit 1,000 rows, 5 useful columns of 200", *sides, *make_friedman1(1000, 200, noise=1, random_state=9)
    )


def predicting():
    (ours, peer), (X, y) = models(), table(MEDIUM)
    for n in (1, HUGE):
        show(f"predict {n:,} from a frame", ours.predict, "CatBoost", peer.predict, table(HUGE)[0][:n])
    sides = ours.predict, "CatBoost", lambda row: peer.predict(list(row.values()))
    show("predict 1 from a dict", *sides, X.iloc[0].to_dict())
    numbers = X.drop(columns=CATEGORIES).to_numpy()
    plain, plain_peer = regressor().fit(numbers, y), catboost(cat_features=None).fit(numbers, y)
    show("predict 1 from NumPy", plain.predict, "CatBoost", plain_peer.predict, numbers[:1])
    mapie = CrossConformalRegressor(catboost(cat_features=None), confidence_level=0.9).fit_conformalize(
        numbers, y
    )
    for n in (1, MEDIUM):
        show(
            f"intervals for {n:,}",
            plain.predict_interval,
            "MAPIE on CatBoost",
            mapie.predict_interval,
            numbers[:n],
        )
    quantiles = catboost(loss_function="MultiQuantile:alpha=0.1,0.5,0.9").fit(X, y)
    for n in (1, LARGE):
        sides = lambda X: ours.predict_quantiles(X, QUANTILES), "CatBoost", quantiles.predict
        show(f"three quantiles for {n:,}", *sides, table(LARGE)[0][:n])
    words = regressor(), catboost(cat_features=None, text_features=["review"])
    words = [model.fit(*reviews(1000)) for model in words]
    for n in (1, LARGE):
        show(
            f"predict {n:,} from text", words[0].predict, "CatBoost", words[1].predict, reviews(LARGE)[0][:n]
        )
    show("save", lambda: ours.save("m.nbag"), "CatBoost", lambda: peer.save_model("m.cbm"))
    show("load", lambda: neuralbag.load("m.nbag"), "CatBoost", lambda: catboost().load_model("m.cbm"))
    show(
        "export", plain.to_onnx, "CatBoost", lambda path: plain_peer.save_model(path, format="onnx"), "m.onnx"
    )


def inspecting():
    (ours, peer), (X, y) = models(), table(MEDIUM)
    for n in (1, MEDIUM):
        sides = (
            ours.explain,
            "CatBoost",
            lambda X: peer.get_feature_importance(Pool(X, cat_features=CATEGORIES), type="ShapValues"),
        )
        show(f"explain {n:,}", *sides, X[:n])
    for n in (SMALL, HUGE):
        sides = (
            ours.drift,
            "SciPy's test of each number",
            lambda new: [ks_2samp(X[c], new[c]) for c in X.columns[:16]],
        )
        show(f"drift of {n:,} rows", *sides, table(n)[0])
    sides = ours.oob_importance, "scikit-learn on CatBoost", lambda X, y: permutation_importance(peer, X, y)
    show("importance, 5,000 rows", *sides, X, y)
    show("report, 5,000 rows", lambda: ours.report("m.html", X, y))
    numbers = X.drop(columns=CATEGORIES)
    forest = RandomForestRegressor(n_jobs=-1, random_state=0).fit(numbers, y)
    sides = lambda X, y: neuralbag.oob_size_curve(forest, X, y), "one refit of the forest", forest.fit
    show("`oob_size_curve`, 100 trees", *sides, numbers, y)


@cache
def files():
    models()
    for n in (SMALL, MEDIUM, LARGE, HUGE):
        pd.concat(table(n), axis=1).to_csv(f"{n}.csv", index=False)
    pd.concat(table(HUGE), axis=1).to_parquet(f"{HUGE}.parquet")


def fit_commands(n_rows, flags="", parameters="", cold=False):
    code = f"X = pd.read_csv('{n_rows}.csv'); y = X.pop('y'); m.set_params({parameters}); "
    code += "m.fit(X, y).save_model('s.cbm')"
    return (
        command(f"fit {n_rows}.csv --target y --seed 0 --out s.nbag {flags}", cold),
        "CatBoost",
        script(code),
    )


def predict_commands(n_rows, kind="csv", flags="", answers="m.predict(X)", cold=False):
    code = f"X = pd.read_{kind}('{n_rows}.{kind}').drop(columns='y'); m.load_model('m.cbm'); "
    code += f"pd.DataFrame({answers}).rename(columns=str).to_{kind}('c.{kind}')"
    return command(f"predict m.nbag {n_rows}.{kind} --out p.{kind} {flags}", cold), "CatBoost", script(code)


def commands():
    files()
    show("`--help`", command("--help"))
    for n in (SMALL, LARGE):
        show(f"`fit`, {n:,} rows", *fit_commands(n))
    flags, parameters = (
        "--loss absolute_error --increasing x3",
        "loss_function='MAE', monotone_constraints={'x3': 1}",
    )
    show("`fit --loss --increasing`, 5,000 rows", *fit_commands(MEDIUM, flags, parameters))
    show("`fit --report`, 200 rows", fit_commands(SMALL, "--report s.html")[0])
    for n, kind in ((SMALL, "csv"), (HUGE, "csv"), (HUGE, "parquet")):
        show(f"`predict`, {n:,} rows of {kind}", *predict_commands(n, kind))
    shapley = f"m.get_feature_importance(c.Pool(X, cat_features={CATEGORIES}), type='ShapValues')"
    for n in (SMALL, MEDIUM):
        show(f"`predict --reasons`, {n:,} rows", *predict_commands(n, flags="--reasons 3", answers=shapley))
    for n in (SMALL, HUGE):
        show(f"`predict --quantiles`, {n:,} rows", predict_commands(n, flags="--quantiles 0.1,0.5,0.9")[0])
        code = f"X = pd.read_csv('{n}.csv'); y = X.pop('y'); print(m.load_model('m.cbm').score(X, y))"
        show(f"`evaluate`, {n:,} rows", command(f"evaluate m.nbag {n}.csv"), "CatBoost", script(code))
    show("`evaluate --report`, 50,000 rows", command(f"evaluate m.nbag {LARGE}.csv --report e.html"))
    show("`export`", command("export m.nbag m.onnx"))
    show("`size`, 200 rows", command(f"size {SMALL}.csv --target y"))


def cold():
    """With nothing compiled, as in a new container."""
    files()
    show("the first `fit`, 200 rows", *fit_commands(SMALL, cold=True))
    show("the first `predict`, 200 rows", *predict_commands(SMALL, cold=True))
    show("`compile`", command("compile", cold=True))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (fitting, predicting, inspecting, commands, cold)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    chosen = parser.parse_args().parts
    warnings.simplefilter("ignore")
    command("compile")()
    print("| job | neuralbag | peer | its time | ratio |\n|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in chosen:
            parts[name]()
