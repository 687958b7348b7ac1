"""Free text and sparse matrices, from the tokeniser to the model file."""

import base64
import json
import re
import subprocess
import sys
import tracemalloc
from copy import deepcopy
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error as rmse

import neuralbag
from neuralbag import Blocks, NeuralBagClassifier, NeuralBagRegressor
from neuralbag._cli import main
from neuralbag._encoding import words
from neuralbag._encoding.encoding import learn_encoding
from neuralbag._encoding.vocabulary import Keys
from neuralbag._fit.checkpoint import Checkpoint
from neuralbag._model.file import write_model

pytestmark = pytest.mark.filterwarnings("ignore:.*near the cap")

QUICK = {"n_estimators": 4, "max_epochs": 8, "random_state": 0, "n_jobs": 1}
WORDS = np.array([f"{a}{b}{c}zq" for a in "bdfgk" for b in ("ax", "ex", "ix", "ox") for c in "lmnpr"])


def reviews(n_rows, seed=0, vocabulary=WORDS, gap=" "):
    """A target that adds a number to the effects of a text's words."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(9).normal(size=len(vocabulary)) / 2
    chosen, x = rng.integers(len(vocabulary), size=(n_rows, 6)), rng.normal(size=n_rows)
    X = pd.DataFrame({"x": x, "review": [gap.join(row) for row in vocabulary[chosen]]})
    return X, x + effects[chosen].sum(axis=1) + 0.3 * rng.normal(size=n_rows)


def with_titles(X):
    """A second text, whose cells repeat."""
    titles = [f"Title{a} {b}" for a, b in zip(WORDS[X.index % 11], WORDS[X.index % 13], strict=True)]
    return X.assign(title=pd.Series(titles, dtype=object).mask(X.index % 10 == 0))


X, y = reviews(1_000)
X_NEW, Y_NEW = reviews(500, seed=1)
X, X_NEW = with_titles(X), with_titles(X_NEW)


@pytest.fixture(scope="module")
def model():
    return NeuralBagRegressor(random_state=0, n_estimators=8, n_jobs=1).fit(X, y)


def learned(cells, text="auto", **more):
    return learn_encoding(pd.DataFrame({"a": cells}), text=text, **more)


def dense_tokens(encoding, inputs):
    matrix = np.zeros((inputs.n_rows, encoding.token_counts[0].n_tokens))
    rows, ids, values = inputs.tokens.entries(0)
    matrix[rows, ids] = values
    return matrix


def test_prose_is_weighted_as_scikit_learn_weighs_words_and_pairs(monkeypatch):
    monkeypatch.setattr(words, "_BLOCK_LETTERS", 1_000)
    rng = np.random.default_rng(0)
    cells = [" ".join(rng.choice(WORDS[:30], rng.integers(10, 40))) for _ in range(60)]
    cells += cells[:5]
    encoding = learned(cells)
    ours = dense_tokens(encoding, encoding.encode(pd.DataFrame({"a": cells})))
    peer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True, smooth_idf=False)
    theirs = peer.fit_transform(cells).toarray()
    assert ours.shape == theirs.shape
    assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=1e-5)


def test_the_hashes_that_saved_models_hold_never_change():
    [(_, found)] = words.count_tokens(["no way"], with_runs=True)
    assert found.keys.tolist() == [1544042377, 1758660258, 6117921126, 6956818556, 8990389798, 16894710500]
    assert words.cell_keys(["no way"]).tolist() == [8746704563813256074]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Don’t  BUY,it!", ["don't", "buy", ",", "it", "!"]),
        ("Ｃafe\u0301 Straße", ["café", "strasse"]),
        ("很好 ok👍", ["很", "好", "ok", "👍"]),
        ("बहुत अच्छा।", ["बहुत", "अच्छा", "।"]),
        ("ดีมาก", list(map("".join, pairwise("ดีมาก")))),
    ],
)
def test_words_in_several_scripts(cell, expected):
    assert [word for piece in words.normalised(cell).split() for word in words._words(piece)] == expected


@given(st.lists(st.none() | st.text(st.characters(), max_size=30), min_size=1, max_size=20))
def test_any_cell_is_encoded_alone_as_among_others(cells):
    frame = pd.DataFrame({"a": pd.Series([*cells, *cells, "a b", "a c"], dtype=object)})
    encoding = learn_encoding(frame, text=["a"])
    whole = encoding.encode(frame).blocks()
    for row in range(len(cells)):
        for alone, among in zip(encoding.encode(frame[row : row + 1]).blocks(), whole, strict=True):
            assert np.isfinite(alone).all() and (alone[0] == among[row]).all()


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (X.review, "text"),
        (X.review[:30], "text"),
        (X.title, "text"),
        (X.review.str.replace(" ", "|"), "text"),
        (X.review.astype("category"), "text"),
        (X.title.astype("category"), "category"),
        (np.tile(X.review[:20], 50), "category"),
        ([f"{i:032x}" for i in range(10**30, 10**30 + 300)], "identifier"),
        ([f"{a}.{b}@example.org" for a in WORDS[:20] for b in WORDS[:20]], "identifier"),
        ([f"https://example.org/{a}/{b}?page=1" for a in WORDS[:20] for b in WORDS[:20]], "identifier"),
        ([f"Order A{i}" for i in range(300)], "identifier"),
    ],
)
def test_text_is_found_and_identifiers_are_not_taken_for_it(cells, kind):
    (column,) = learned(cells).columns
    assert ("identifier" if column.looks_like_identifier else column.kind) == kind


def test_text_features_names_the_columns():
    def kinds(text, categorical=None):
        return [column.kind for column in learn_encoding(X, categorical, text=text).columns[1:]]

    assert kinds(None) == ["category", "category"]
    assert kinds(["title"]) == kinds([-1]) == kinds("auto", ["review"]) == ["category", "text"]
    with pytest.raises(ValueError, match="text_features holds 'tittle', which is not a column"):
        kinds(["tittle"])
    with pytest.raises(ValueError, match="text_features is 'title'"):
        kinds("title")
    assert learned([None, "n/a"], [0]).columns[0].kind == "empty"


def test_words_are_learned_about_as_well_as_by_ridge_and_the_estimate_is_honest(model):
    counts = TfidfVectorizer().fit(X.review)
    features = [np.column_stack([counts.transform(rows.review).toarray(), rows.x]) for rows in (X, X_NEW)]
    ridge, loss = RidgeCV().fit(features[0], y), rmse(Y_NEW, model.predict(X_NEW))
    assert loss < 1.25 * rmse(Y_NEW, ridge.predict(features[1]))
    assert model.oob_loss_ == pytest.approx(loss, rel=0.1)
    low, high = model.predict_interval(X_NEW).T
    assert 0.85 < np.mean((low < Y_NEW) & (high > Y_NEW)) < 0.96


def test_a_script_without_spaces_is_found_and_learned():
    vocabulary = np.array([chr(0x4E00 + i % 30) + chr(0x5E00 + i // 3) for i in range(60)])
    table, values = reviews(600, vocabulary=vocabulary, gap="")
    assert NeuralBagRegressor(**QUICK).fit(table, values).oob_score_ > 0.8


def test_text_that_is_noise_does_no_harm():
    rng = np.random.default_rng(0)
    table = X[["x", "review"]].assign(z=rng.normal(size=len(X)))
    values = np.sin(2 * table.x) * table.z + 0.3 * rng.normal(size=len(X))
    fit = NeuralBagRegressor(random_state=0, n_estimators=4, n_jobs=1).fit
    assert fit(table, values).oob_loss_ < 1.05 * fit(table[["x", "z"]], values).oob_loss_


def test_copied_rows_are_drawn_together_and_rows_that_differ_only_in_text_are_not():
    noise = np.random.default_rng(0).integers(2, size=200)
    twice = NeuralBagClassifier(**QUICK).fit(pd.concat([X[["review"]][:200]] * 2), np.tile(noise, 2))
    assert twice.oob_score_ < 0.62 and any("200 rows are copies" in note for note in twice.notes_)
    once = NeuralBagClassifier(**QUICK).fit(X[["review"]][:200], noise)
    assert not any("copies" in note for note in once.notes_)


def test_neither_the_file_nor_the_report_holds_a_word(model, tmp_path):
    assert "levels" in model.columns_.read_as["title"]
    model.save(tmp_path / "model")
    model.report(tmp_path / "bare")
    model.report(tmp_path / "full", X, y)
    for path in tmp_path.iterdir():
        content = re.sub(rb"base64,([\w+/=]+)", lambda found: base64.b64decode(found[1]), path.read_bytes())
        assert not [word for word in WORDS if word.encode() in content.lower()], path.name
    assert_array_equal(neuralbag.load(tmp_path / "model").predict(X_NEW), model.predict(X_NEW))


def test_a_file_whose_vocabulary_disagrees_with_its_networks_is_refused(model, tmp_path):
    saved = deepcopy(model._saved)
    other = learn_encoding(X[:500], text=["review", "title"])
    write_model(tmp_path / "model", replace(saved, model=replace(saved.model, encoding=other)))
    with pytest.raises(ValueError, match="damaged"):
        neuralbag.load(tmp_path / "model")


def test_importance_takes_a_text_as_one_column_in_any_frame(model):
    polars = pytest.importorskip("polars")
    x, review, title = model.oob_importance(polars.from_pandas(X), y).importances_mean
    assert min(x, review) > 0.5 and abs(title) < 0.05
    with pytest.raises(ValueError, match="not the table"):
        model.oob_importance(X.assign(review=X.review.to_numpy()[::-1]), y)


@pytest.mark.parametrize("one_table", [False, True])
def test_mixing_inputs_is_mixing_the_cells(model, one_table):
    encoding, mask = model._model.encoding, np.random.default_rng(0).random((50, 3)) < 0.5
    first, second = X[:50], (X if one_table else X_NEW)[55:105].reset_index(drop=True)
    whole = encoding.encode(X)
    others = whole.take(slice(55, 105)) if one_table else encoding.encode(second)
    mixed = encoding.mix(whole.take(slice(50)), others, mask)
    for found, expected in zip(
        mixed.blocks(), encoding.encode(first.where(mask, second)).blocks(), strict=True
    ):
        assert_array_equal(found, expected)


def test_onnx_is_refused_in_one_line(model, tmp_path):
    pytest.importorskip("onnx")
    with pytest.raises(ValueError, match=r"^ONNX [^\n]*'review', 'title'[^\n]*text_features=None[^\n]*$"):
        model.to_onnx(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "given"),
    [
        *(({"loss": loss}, {}) for loss in ("absolute_error", "squared_log_error", "poisson", "gamma")),
        ({"sampling": Blocks()}, {}),
        ({"sampling": "bootstrap", "n_estimators": 16, "effort": 0.1}, {}),
        ({"networks": [neuralbag.Network(hidden=(8,))]}, {"groups": np.arange(1_000) // 5}),
        ({"monotonic_cst": {"x": 1}}, {"sample_weight": np.arange(1_000) % 4}),
    ],
)
def test_text_is_learned_under_other_settings(settings, given):
    fitted = NeuralBagRegressor(**QUICK | settings).fit(X, np.exp(y / 4), **given)
    assert np.corrcoef(np.log(fitted.predict(X_NEW).clip(0.1)), Y_NEW)[0, 1] > 0.85  # 0.65 without the text
    if "monotonic_cst" in settings:
        assert (fitted.predict(X_NEW.assign(x=X_NEW.x + 0.1)) >= fitted.predict(X_NEW)).all()
        with pytest.raises(ValueError, match="text and has no order"):
            fitted.set_params(monotonic_cst={"review": 1}).fit(X, y)


def test_many_classes_are_learned_from_one_word_each():
    labels = np.arange(len(X)) % 12
    table = pd.DataFrame({"note": X.review + [f" topic{'abcdefghijkl'[k] * 3}" for k in labels]})
    assert NeuralBagClassifier(**QUICK).fit(table, labels).oob_score_ > 0.97


def test_threads_a_cluster_and_a_checkpoint_give_the_same_model(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    from joblib import parallel_config

    def predictions(**more):
        return (
            NeuralBagClassifier(**QUICK | {"max_epochs": 3} | more).fit(X[:300], y[:300] > 0).predict_proba(X)
        )

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    expected, save = predictions(), Checkpoint.save
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "due", True)
        patch.setattr(Checkpoint, "save", save_and_stop)
        predictions(checkpoint=tmp_path / "fit")
    assert_array_equal(predictions(checkpoint=tmp_path / "fit", n_jobs=2), expected)
    with distributed.Client(processes=False, dashboard_address=None), parallel_config(backend="dask"):
        assert_array_equal(predictions(), expected)


def test_the_command_line_finds_text_and_predicts_without_scikit_learn(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X.assign(word=WORDS[X.index % 7], y=y).to_csv("train.csv", index=False)
    rows = X_NEW.assign(word=WORDS[0].upper())
    rows.to_csv("new.csv", index=False)
    flags = "--target y --out model --text word --categorical title --max-epochs 4 --max-estimators 4 --json"
    monkeypatch.setattr(sys, "argv", ["neuralbag", "fit", "train.csv", *flags.split()])
    with pytest.raises(SystemExit) as ended:
        main()
    assert not ended.value.code and json.loads(capsys.readouterr().out)
    fitted = neuralbag.load("model")
    assert fitted.columns_.kind.tolist() == ["number", "text", "category", "text"]
    assert WORDS[50].encode() not in (tmp_path / "model").read_bytes()
    script = "import sys; sys.modules['sklearn'] = None; from neuralbag._cli import main; main()"
    subprocess.run(
        [sys.executable, "-c", script, "predict", "model", "new.csv", "--out", "out.csv"], check=True
    )
    assert_allclose(pd.read_csv("out.csv").iloc[:, 0], fitted.predict(rows), atol=1e-4)


def test_thousands_of_levels_are_all_learned():
    rng = np.random.default_rng(0)
    levels = rng.integers(6_000, size=48_000)
    values = rng.normal(size=6_000)[levels] + 0.3 * rng.normal(size=len(levels))
    fitted = NeuralBagRegressor(**QUICK, effort=0.1, categorical_features=[0]).fit(levels[:, None], values)
    assert fitted.oob_loss_ < 0.42  # the levels' means give 0.32, and those of the commonest 4,096 give 0.64


def sparse_rows(n_rows, seed=0):
    """Two full columns of unlike sizes, then 200 rare ones among a million."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(9).normal(size=200)
    full, rare = rng.normal(size=(n_rows, 2)), rng.random((n_rows, 200)) < 0.03
    narrow = sparse.csr_array(np.column_stack([full * [1e5, 1] + [1e6, 0], rare]))
    matrix = sparse.csr_array((narrow.data, narrow.indices * 4_000, narrow.indptr), (n_rows, 10**6))
    return matrix, 2 * np.abs(full[:, 0]) + rare @ effects + 0.3 * rng.normal(size=n_rows)


@pytest.fixture(scope="module")
def sparse_model():
    return NeuralBagRegressor(**QUICK | {"max_epochs": 30, "time_limit": 60}).fit(*sparse_rows(2_000))


def test_a_sparse_matrix_is_learned_with_its_full_columns_as_numbers(sparse_model, tmp_path):
    matrix, values = sparse_rows(500, seed=1)
    assert sparse_model.score(matrix, values) > 0.9 and sparse_model.n_features_in_ == 10**6
    assert sparse_model.columns_.index.tolist() == ["x0", "x4000", "sparse columns"]
    first, second, rest = sparse_model.oob_importance(*sparse_rows(2_000)).importances_mean
    assert rest > first > 0.5 > second
    sparse_model.report(tmp_path / "report", *sparse_rows(2_000))
    sparse_model.save(tmp_path / "model")
    assert_array_equal(neuralbag.load(tmp_path / "model").predict(matrix), sparse_model.predict(matrix))


def test_texts_and_sparse_rows_are_explained_as_columns(model, sparse_model):
    for fitted, rows in ((model, X_NEW[:40]), (sparse_model, sparse_rows(40, seed=1)[0])):
        found = fitted.explain(rows)
        assert_allclose(found.base_values + found["values"].sum(axis=1), fitted.predict(rows), atol=1e-6)
        sizes = dict(zip(found.feature_names, np.abs(found["values"]).mean(axis=0), strict=True))
        assert sizes.get("review", sizes.get("sparse columns")) > 0.5
        assert not fitted.drift(rows).drifted.any()


def test_a_sparse_matrix_is_never_made_dense():
    matrix, values = sparse_rows(2_000)
    fit = NeuralBagRegressor(**QUICK | {"max_epochs": 1}).fit
    fit(matrix, values)  # which loads the kernels
    tracemalloc.start()
    fit(matrix, values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e7  # dense, it would take 1.6e10


def test_every_way_to_store_a_matrix_gives_the_same_predictions(sparse_model):
    matrix = sparse_rows(5, seed=1)[0]
    expected = sparse_model.predict(matrix)
    halves = sparse.csr_array(
        (matrix.data.repeat(2) / 2, matrix.indices.repeat(2), 2 * matrix.indptr), matrix.shape
    )
    for same in (matrix.tocsc(), sparse.coo_matrix(matrix), matrix.toarray(), halves):
        assert_array_equal(sparse_model.predict(same), expected)
    assert halves.nnz == 2 * matrix.nnz


def test_a_model_of_dense_columns_takes_them_sparse():
    table = np.random.default_rng(0).normal(size=(100, 3)).clip(0)
    fitted = NeuralBagRegressor(**QUICK).fit(table, table[:, 0])
    assert_array_equal(fitted.predict(sparse.csr_matrix(table)), fitted.predict(table))


def test_bad_sparse_input_is_refused(sparse_model):
    matrix, values = sparse_rows(50)
    with pytest.raises(ValueError, match="X has 5 features, but NeuralBagRegressor is expecting 1000000"):
        sparse_model.predict(matrix[:, :5])
    for settings in ({"categorical_features": [0]}, {"text_features": [0]}, {"monotonic_cst": {0: 1}}):
        with pytest.raises(ValueError, match="sparse matrix"):
            NeuralBagRegressor(**settings).fit(matrix, values)
    matrix.data[matrix.indptr[3]] = np.inf
    with pytest.raises(ValueError, match=r"'x0' holds infinity .* at row 3"):
        sparse_model.predict(matrix)


_KEYS = st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-4, 4).map(lambda n: n << 40), max_size=20)


@given(_KEYS, _KEYS)
def test_keys_are_found_even_if_they_share_their_lowest_bits(own, others):
    own, asked = sorted(set(own)), own + others
    places, known = Keys(np.array(own, np.int64)).find(np.array(asked, np.int64))
    assert known.tolist() == [key in own for key in asked]
    assert places[known].tolist() == [own.index(key) for key in asked if key in own]


@given(st.text(st.characters() | st.sampled_from(" \t\x1c\x85\xa0\xa8\ud800a"), max_size=12))
def test_a_cell_has_the_same_tokens_alone_and_among_many(cell):
    [(_, alone)], [(_, many)] = (words.count_tokens([words.normalised(cell)] * n, True) for n in (1, 100))
    assert_array_equal(many.keys, np.tile(alone.keys, 100))
    assert_array_equal(many.counts, np.tile(alone.counts, 100))


@pytest.mark.parametrize(
    ("written", "plain"),
    [("good\u2764\ufe0f", "good\u2764"), ("اچھا۔", "اچھا ۔"), ("լա՞վ։", "լավ ։"), ("ሰላም፡ነው።", "ሰላም ነው ።")],
)
def test_stops_and_marks_of_other_scripts_are_no_letters(written, plain):
    assert words.terms(written) == words.terms(plain)
    assert words.normalised(written).split() == plain.split()


def test_a_time_limit_counts_the_splitting_of_long_texts():
    X = pd.DataFrame({"text": [f"number {row} " + "some words " * 3000 for row in range(2000)]})
    with pytest.raises(ValueError, match=r"time_limit=1 is too short.* letters of text"):
        NeuralBagRegressor(time_limit=1).fit(X, np.arange(2000))
