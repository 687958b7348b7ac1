"""What holds for any rows: independence from neighbours, faithful copies, and honest judges."""

import pickle

import joblib
import numpy as np
import pytest
from fault_tools import answers, both_kinds, fitted, houses, numbers, out_of_bag, quick, strict, target_for
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from neuralbag import (
    AutoBaggingClassifier,
    AutoBaggingRegressor,
    Blocks,
    NeuralBagClassifier,
    NeuralBagRegressor,
    load,
)
from neuralbag._fit import waves
from neuralbag._model import ensemble
from neuralbag._networks.trainer import ThreadTrainer

pytestmark = strict
KINDS = [NeuralBagRegressor, NeuralBagClassifier]
samplings = st.sampled_from(["folds", "bootstrap", Blocks()])
seeds = st.integers(0, 2**31)


@pytest.fixture(scope="module", params=KINDS)
def case(request):
    model, X = fitted(quick(request.param, networks=None, max_epochs=6), *houses()), houses(700, seed=1)[0]
    return model, X, answers(model, X)


@given(seed=seeds, n_rows=st.sampled_from([1, 2, 15, 16, 17, 32, 33, 127, 129, 1000]))
def test_a_rows_answers_ignore_its_neighbours(case, seed, n_rows):
    model, X, expected = case
    rows = np.random.default_rng(seed).integers(len(X), size=n_rows)
    assert_array_equal(answers(model, X.iloc[rows]), expected[rows])


def test_answers_shared_among_threads_are_the_same(case, monkeypatch):
    model, X, expected = case
    monkeypatch.setattr(ensemble, "_TASK_COST", 1)
    monkeypatch.setattr(model, "n_jobs", 3)
    assert_array_equal(answers(model, X), expected)


def test_pickles_and_memory_maps_change_nothing(case, tmp_path):
    model, X, expected = case
    joblib.dump(model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model", mmap_mode="r")):
        assert_array_equal(answers(copy, X), expected)
        copy.save(tmp_path / "saved")
        assert_array_equal(answers(load(tmp_path / "saved"), X), expected)


@settings(max_examples=12)
@given(st.sampled_from(KINDS), seeds, samplings, st.sampled_from(["blend", "best"]), st.floats(0.05, 0.85))
def test_saving_changes_nothing(tmp_path_factory, kind, seed, sampling, combine, level):
    (X, y), path = houses(seed=seed), tmp_path_factory.mktemp("saved") / "model"
    model = quick(kind, networks=None, max_epochs=2, n_estimators=6, sampling=sampling, combine=combine)
    fitted(model, X, y).save(path)
    loaded = load(path)
    assert_array_equal(answers(loaded, X, level), answers(model, X, level))
    assert loaded.get_params() == model.get_params()
    for name in ("oob_loss_", "oob_loss_se_", "oob_score_", "notes_", "members_", "feature_names_in_"):
        np.testing.assert_equal(getattr(loaded, name), getattr(model, name))


@both_kinds
def test_threads_and_chunk_lengths_never_change_the_model(kind, monkeypatch):
    X, y = houses()

    def fit(n_jobs, chunk_bytes):
        monkeypatch.setattr(waves, "_CHUNK_BYTES", chunk_bytes)
        model = quick(kind, networks=None, n_estimators="auto", max_estimators=24, patience=2, n_jobs=n_jobs)
        return np.column_stack([answers(fitted(model, X, y), X), out_of_bag(model)])

    expected = fit(1, 2**30)
    assert_array_equal(fit(3, 1), expected)
    assert_array_equal(fit(2, 2**20), expected)


@pytest.mark.parametrize("kind", [*KINDS, AutoBaggingRegressor, AutoBaggingClassifier])
@settings(max_examples=6)
@given(seeds, st.sampled_from([np.float32, np.float64, object]), st.sampled_from("CF"))
def test_the_callers_data_is_never_changed(kind, seed, dtype, order):
    model = quick(kind, max_epochs=2) if kind in KINDS else kind(n_estimators=3)
    (frame, y), rng = houses(60, seed), np.random.default_rng(seed)
    array = np.array(np.column_stack([frame.area, rng.normal(size=60)]), dtype, order=order)
    arrays = [array, target_for(model, y), rng.integers(3, size=60) * 1.5, rng.integers(20, size=60)]
    frame_before, before = frame.copy(deep=True), [values.tobytes() for values in arrays]
    for X in (frame, array):
        answers(model.fit(X, *arrays[1:]), X, level=0.5)
    assert_frame_equal(frame, frame_before)
    assert [values.tobytes() for values in arrays] == before
    assert all(values.flags.writeable for values in arrays)


@given(st.sampled_from(KINDS), seeds, samplings, st.sampled_from(["rows", "groups", "copies"]))
def test_no_bag_is_judged_on_what_it_trained_on(kind, seed, sampling, units):
    """Watches the trainer in the race, the waves and the noise model. Column 0 names the unit."""
    (X, y), advance, n_seen = numbers(240, seed=seed), ThreadTrainer.advance, []
    unit = np.arange(240) if units == "rows" else np.arange(240) // 4
    X, y = (X[unit], y[unit]) if units == "copies" else (np.column_stack([X[unit, 0], X[:, 1:]]), y)

    def watch(self, examples, jobs):
        names = examples.inputs.numbers[:, 0]
        for state in (job.state for job in jobs):
            for bag in range(len(state.counts)):
                judges = names[state.oob_rows[bag, : state.n_oob[bag]]]
                trained = names[state.order[bag, : state.n_trained[bag]]]
                n_seen.append(len(judges))
                assert not np.isin(judges, trained).any()
        return advance(self, examples, jobs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ThreadTrainer, "advance", watch)
        model = quick(kind, networks=None, max_epochs=1, n_estimators=8, sampling=sampling, random_state=seed)
        fitted(model, X, y, None, unit if units == "groups" else None)
    assert len(n_seen) > 8 and min(n_seen) > 0
