"""Queries a second of PyTorch-BigGraph's second epoch: python biggraph_embeddings.py JOBS_JSON"""
import json
import os
import sys
import tempfile
import time
from pathlib import Path

from torchbiggraph import schema
from torchbiggraph.config import parse_config
from torchbiggraph.converters.import_from_tsv import convert_input_data
from torchbiggraph.train import train_and_report_stats

# The models that it has: the relation operator and the comparator.
MODELS = {"complex": ("complex_diagonal", "dot"), "distmult": ("diagonal", "dot"), "transe-l2": ("translation", "l2")}


def unpack_optional(kind):
    """Its last release compares Optional types by identity, which current Python no longer keeps."""
    arguments = getattr(kind, "__args__", ())
    if type(None) not in arguments:
        raise TypeError("Not an optional type")
    return arguments[0]


schema.unpack_optional = unpack_optional


def rate(job, work):
    operator, comparator = MODELS[job["model"]]
    config = parse_config(dict(
        entity_path=f"{work}/entities", edge_paths=[f"{work}/edges"], checkpoint_path=f"{work}/{job['model']}-{job['negatives']}",
        entities={"all": {"num_partitions": 1}}, dynamic_relations=True,
        relations=[{"name": "all", "lhs": "all", "rhs": "all", "operator": operator}],
        dimension=job["dim"], global_emb=False, comparator=comparator, loss_fn="softmax", lr=job["lr"],
        # It asks an edge both ways, and one chunk for the whole batch shares the negatives as we do.
        batch_size=job["batchSize"] // 2, num_batch_negs=0, num_uniform_negs=job["negatives"],
        num_epochs=2, eval_fraction=0, workers=os.cpu_count(), hogwild_delay=0,
    ))
    train = Path(job["folder"], "train.tsv")
    convert_input_data(config.entities, config.relations, config.entity_path, config.edge_paths, [train], 0, 2, 1, dynamic_relations=True)
    ends = [time.perf_counter() for _ in train_and_report_stats(config)]
    return 2 * sum(1 for _ in open(train)) / (ends[1] - ends[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        print(json.dumps([rate(job, work) if job["model"] in MODELS else None for job in json.loads(sys.argv[1])]))
