"""skrub's TableVectorizer and CatBoost, both with their defaults."""

from catboost import CatBoostClassifier, CatBoostRegressor
from job import JOB, for_peers, hand_in
from skrub import TableVectorizer

inputs, targets, held_out = for_peers()
vectorizer = TableVectorizer()
model = (CatBoostRegressor if JOB.regression else CatBoostClassifier)(thread_count=1, verbose=False)
model.fit(vectorizer.fit_transform(inputs).to_numpy(), targets)
features = vectorizer.transform(held_out).to_numpy()
predictions = model.predict(features) if JOB.regression else model.predict_proba(features)
hand_in(predictions, None if JOB.regression else model.classes_)
