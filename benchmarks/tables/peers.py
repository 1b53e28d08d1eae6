"""The peers, each with its defaults on one thread, and each told the categorical columns."""

import numpy as np
import pandas as pd
from sklearn import compose, impute, linear_model, neural_network, pipeline, preprocessing
from sklearn.feature_extraction.text import TfidfVectorizer

from .suite import Task

Answers = tuple[np.ndarray, list | None]  # values and None, or probabilities and their labels


def _columns(task: Task, X: pd.DataFrame) -> tuple[list[str], list[str], list[str]]:
    """The names of the numbers, the categories and the free text."""
    words = [name for name in X.select_dtypes(exclude=["number", "bool"]) if name not in task.categorical]
    text = [name for name in words if task.has_text and X[name].nunique() > 100]
    categories = [*task.categorical, *(name for name in words if name not in text)]
    return [name for name in X if name not in categories + text], categories, text


def _as_text(X: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return X.assign(**{name: X[name].astype(object).fillna("").astype(str) for name in names})


def _answers(task: Task, model, X_test: pd.DataFrame) -> Answers:
    if task.kind == "regression":
        return model.predict(X_test), None
    return model.predict_proba(X_test), list(model.classes_)


def catboost(task: Task, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> Answers:
    from catboost import CatBoostClassifier, CatBoostRegressor

    categories = _columns(task, X)[1]
    kind = CatBoostRegressor if task.kind == "regression" else CatBoostClassifier
    model = kind(cat_features=categories, thread_count=1, verbose=False, allow_writing_files=False)
    return _answers(task, model.fit(_as_text(X, categories), y), _as_text(X_test, categories))


def lightgbm(task: Task, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> Answers:
    from lightgbm import LGBMClassifier, LGBMRegressor

    both = pd.concat([X, X_test]).astype(dict.fromkeys(_columns(task, X)[1], "category"))
    both.columns = [f"column{index}" for index in range(both.shape[1])]  # it refuses some characters
    model = (LGBMRegressor if task.kind == "regression" else LGBMClassifier)(n_jobs=1, verbose=-1)
    return _answers(task, model.fit(both[: len(X)], y), both[len(X) :])


def _behind_encoder(task: Task, model, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> Answers:
    numbers, categories, text = _columns(task, X)
    encoder = compose.make_column_transformer(
        (pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), numbers),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), categories),
        *((TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True), name) for name in text),
    )
    model = pipeline.make_pipeline(encoder, model).fit(_as_text(X, categories + text), y)
    return _answers(task, model, _as_text(X_test, categories + text))


def scikit_learn(task: Task, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> Answers:
    """Its MLP on standardised numbers and one-hot categories. Early stopping helps it on larger tables."""
    options = {"early_stopping": len(X) > 2500, "random_state": 0}
    model = neural_network.MLPClassifier(**options)
    if task.kind == "regression":
        model = compose.TransformedTargetRegressor(
            neural_network.MLPRegressor(**options), transformer=preprocessing.StandardScaler()
        )
    return _behind_encoder(task, model, X, y, X_test)


def tf_idf(task: Task, X: pd.DataFrame, y: pd.Series, X_test: pd.DataFrame) -> Answers:
    """Words and pairs of words beside the other columns, with the penalty chosen by cross-validation."""
    model = linear_model.LogisticRegressionCV(
        Cs=[0.3, 1, 3, 10, 30], cv=3, scoring="neg_log_loss", max_iter=300
    )
    return _behind_encoder(task, model, X, y, X_test)


TABLE_PEERS = {"CatBoost": catboost, "LightGBM": lightgbm, "scikit-learn MLP": scikit_learn}
TEXT_PEERS = {"TF-IDF": tf_idf}
