"""Stores what seqeval, scikit-learn and SciPy make of random predictions: python task_metrics.py OUT.json"""
import json
import random
import sys

from scipy import stats
from seqeval import metrics as seqeval
from sklearn import metrics

random.seed(0)


def noisy(values, choices):
    return [value if random.random() < 0.75 else random.choice(choices) for value in values]


def tagging(prefixes):
    # Random tags break every rule of the scheme, which is where scorers differ.
    tags = ["O", "O"] + [f"{prefix}-{kind}" for prefix in prefixes for kind in ["PER", "creative-work"]]
    gold = [random.choices(tags, k=random.randint(1, 12)) for _ in range(25)]
    predicted = [noisy(sentence, tags) for sentence in gold]
    scores = {name: getattr(seqeval, f"{name}_score")(gold, predicted) for name in ["f1", "precision", "recall"]}
    return {"gold": list(map(" ".join, gold)), "predicted": list(map(" ".join, predicted)), "scores": scores}


def classes(labels):
    gold = random.choices(labels, k=60)
    predicted = noisy(gold, labels)
    macro = metrics.f1_score(gold, predicted, average="macro")
    scores = {
        "accuracy": metrics.accuracy_score(gold, predicted),
        "f1": metrics.f1_score(gold, predicted, pos_label="b") if len(labels) == 2 else macro,
        "macroF1": macro,
        "mcc": metrics.matthews_corrcoef(gold, predicted),
    }
    return {"gold": "".join(gold), "predicted": "".join(predicted), "scores": scores}


def graded():
    gold = random.choices(range(6), k=20)
    predicted = noisy(gold, range(10))
    scores = {
        "pearson": stats.pearsonr(gold, predicted)[0],
        "spearman": stats.spearmanr(gold, predicted)[0],
        "mse": metrics.mean_squared_error(gold, predicted),
    }
    return {"gold": gold, "predicted": predicted, "scores": scores}


cases = {"tags": [tagging("BI"), tagging("BIES")], "classes": [classes("ab"), classes("abcd")], "graded": graded()}
json.dump(cases, open(sys.argv[1], "w"))
