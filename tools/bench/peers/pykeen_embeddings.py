"""Queries a second of PyKEEN's training and ranking: python pykeen_embeddings.py JOBS_JSON"""
import json
import logging
import sys
import time

import torch
from graph_files import read_splits
from pykeen import models
from pykeen.evaluation import RankBasedEvaluator
from pykeen.training import LCWATrainingLoop, SLCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

logging.disable(logging.WARNING)

# Name: the class, the real numbers in one of its coordinates, and further arguments.
MODELS = {
    "complex": (models.ComplEx, 2, {"regularizer": None}),
    "distmult": (models.DistMult, 1, {"regularizer": None, "entity_constrainer": None}),
    "simple": (models.SimplE, 2, {"regularizer": None}),
    "quate": (models.QuatE, 4, {"entity_regularizer": None, "relation_regularizer": None}),
    "transe": (models.TransE, 1, {"scoring_fct_norm": 1, "entity_constrainer": None}),
    "transe-l2": (models.TransE, 1, {"scoring_fct_norm": 2, "entity_constrainer": None}),
    "rotate": (models.RotatE, 2, {}),
}


def build(job, triples, sizes):
    kind, reals, arguments = MODELS[job["model"]]
    factory = CoreTriplesFactory(triples, *sizes, create_inverse_triples=True)
    return factory, kind(triples_factory=factory, embedding_dim=job["dim"] // reals, loss="crossentropy", random_seed=0, **arguments)


def training(job, splits, sizes):
    """The second of two epochs over `triples` training triples. 1-vs-all becomes PyKEEN's own K-vs-all."""
    triples = splits[0][torch.randperm(len(splits[0]))[: job.get("triples")]]
    factory, model = build(job, triples, sizes)
    shared = dict(model=model, triples_factory=factory, optimizer="adagrad", optimizer_kwargs={"lr": job["lr"]}, automatic_memory_optimization=False)
    if job["negatives"] == "all":
        loop = LCWATrainingLoop(**shared)
    else:
        loop = SLCWATrainingLoop(**shared, negative_sampler_kwargs={"num_negs_per_pos": job["negatives"]})
    ends = []

    def note_end(*_, **__):
        ends.append(time.perf_counter())

    loop.result_tracker.log_metrics = note_end
    loop.train(factory, num_epochs=2, batch_size=job["batchSize"], use_tqdm=False)
    return 2 * len(triples) / (ends[-1] - ends[0])


def ranking(job, splits, sizes):
    _, model = build(job, splits[0], sizes)
    rates = []
    for batch_size in job["batchSizes"]:
        start = time.perf_counter()
        RankBasedEvaluator().evaluate(model, splits[2][: job["triples"]], batch_size=batch_size, additional_filter_triples=splits, use_tqdm=False)
        rates.append(2 * job["triples"] / (time.perf_counter() - start))
    return max(rates)


figures, graphs = [], {}
for job in json.loads(sys.argv[1]):
    if job["folder"] not in graphs:
        graphs[job["folder"]] = read_splits(job["folder"])
    splits, *sizes = graphs[job["folder"]]
    figures.append((ranking if "batchSizes" in job else training)(job, splits, sizes))
print(json.dumps(figures))
