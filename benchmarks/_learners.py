"""Each learner at its defaults, on every core, with the preparation that its own docs ask for."""

from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from neuralbag import NeuralBagClassifier, NeuralBagRegressor

LEARNERS = ("neuralbag", "CatBoost", "LightGBM", "random forest", "scikit-learn MLP", "RealMLP")


def make_learner(name, table, seed, **parameters):
    """An unfitted learner, and the table's columns in the types that it takes."""
    X, classes = table.X, table.task == "classification"
    text = list(X.select_dtypes(exclude=["number", "bool"]))
    if name == "neuralbag":
        return (NeuralBagClassifier if classes else NeuralBagRegressor)(random_state=seed, **parameters), X
    X = X.fillna(dict.fromkeys(text, "missing")) if X[text].isna().any(axis=None) else X
    if name == "CatBoost":
        from catboost import CatBoostClassifier, CatBoostRegressor

        kind = CatBoostClassifier if classes else CatBoostRegressor
        return kind(
            random_seed=seed, cat_features=text, verbose=0, allow_writing_files=False, **parameters
        ), X
    X = X.astype(dict.fromkeys(text, "category"))
    if name == "LightGBM":
        from lightgbm import LGBMClassifier, LGBMRegressor

        X = X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1)  # it refuses some letters in names
        return (LGBMClassifier if classes else LGBMRegressor)(random_state=seed, verbose=-1, **parameters), X
    if name == "RealMLP":
        from pytabkit import RealMLP_TD_Classifier, RealMLP_TD_Regressor

        # Its classifier stops on accuracy unless told that log loss is the measure, as its README advises.
        for_log_loss = {"val_metric_name": "cross_entropy", "use_ls": False} if classes else {}
        model = (RealMLP_TD_Classifier if classes else RealMLP_TD_Regressor)(
            random_state=seed, device="cpu", **for_log_loss
        )
        return model, X.fillna(X.median(numeric_only=True))  # it refuses missing numbers
    numbers = "passthrough" if name == "random forest" else make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), text), remainder=numbers
    )
    if name == "random forest":
        model = (RandomForestClassifier if classes else RandomForestRegressor)(random_state=seed, n_jobs=-1)
    elif classes:
        model = MLPClassifier(random_state=seed)
    else:
        model = TransformedTargetRegressor(MLPRegressor(random_state=seed), transformer=StandardScaler())
    return make_pipeline(columns, model), X


def loss_of(model, task, X, y):
    if task == "regression":
        return root_mean_squared_error(y, model.predict(X))
    return log_loss(y, model.predict_proba(X), labels=model.classes_)
