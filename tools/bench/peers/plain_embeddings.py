"""A tight PyTorch training loop: python plain_embeddings.py JOBS_JSON. Prints one figure for each job."""
import json
import math
import sys
import time

import torch
import torch.nn.functional as F
from graph_files import read_splits


def complex_product(a, b):
    (p, q), (u, v) = a.chunk(2, 1), b.chunk(2, 1)
    return torch.cat([p * u - q * v, p * v + q * u], 1)


def hamilton_product(x, y):
    (a, b, c, d), (p, q, u, v) = x.chunk(4, 1), y.chunk(4, 1)
    return torch.cat([a * p - b * q - c * u - d * v, a * q + b * p + c * v - d * u,
                      a * u - b * v + c * p + d * q, a * v + b * u - c * q + d * p], 1)


def unit_quaternions(x):
    parts = x.view(len(x), 4, -1)
    return (parts * parts.square().sum(1, keepdim=True).rsqrt()).flatten(1)


def as_complex(x):
    return torch.complex(*x.float().chunk(2, 1))


DOT = (lambda q, c: (q * c).sum(1), lambda q, c: q @ c.T)
L1 = (lambda q, c: -(q - c).abs().sum(1), lambda q, c: -torch.cdist(q, c, p=1))
L2 = (lambda q, c: -(q - c).norm(dim=1), lambda q, c: -torch.cdist(q, c))


def modulus_matrix(q, c):
    # Small blocks of differences stay in cache, which is several times faster than one broadcast.
    u, v = c.chunk(2, 1)
    blocks = (block[:, None].chunk(2, 2) for block in q.split(16))
    return -torch.cat([torch.hypot(x - u, y - v).sum(2) for x, y in blocks])


MODULUS = (lambda q, c: -as_complex(q - c).abs().sum(1), modulus_matrix)

# Name: the query, the similarity (paired and for all pairs), and the parts of a number for N3.
MODELS = {
    "complex": (complex_product, DOT, 2),
    "distmult": (torch.mul, DOT, 1),
    "simple": (lambda h, r: (h * r).roll(h.shape[1] // 2, 1) / 2, DOT, 1),
    "quate": (lambda h, r: hamilton_product(h, unit_quaternions(r)), DOT, 4),
    "transe": (torch.add, L1, 1),
    "transe-l2": (torch.add, L2, 1),
    "rotate": (lambda h, r: complex_product(h, torch.cat([r.cos(), r.sin()], 1)), MODULUS, 2),
}


def both_ways(triples, relation_count):
    return torch.cat([triples, triples.flip(1) + torch.tensor([0, relation_count, 0])])


def n3(x, parts):
    squares = x.view(len(x), parts, -1).square().sum(1)
    return (squares * (x.abs() if parts == 1 else squares.sqrt())).sum() / len(x)


class Learner:
    def __init__(self, job, entity_count, relation_count):
        self.job = job
        self.query, (self.paired, self.matrix), self.parts = MODELS[job["model"]]
        self.entities = torch.randn(entity_count, job["dim"]) * 1e-3
        self.relations = torch.randn(2 * relation_count, job["dim"] // (2 if job["model"] == "rotate" else 1)) * 1e-3
        self.squares = torch.zeros_like(self.entities)
        dense = [self.relations] + ([self.entities] if job["negatives"] == "all" else [])
        self.optimizer = torch.optim.Adagrad([table.requires_grad_() for table in dense], lr=job["lr"], fused=True)

    def step(self, batch):
        job, size = self.job, len(batch)
        anchors, relations, answers = batch.T
        one_vs_all = job["negatives"] == "all"
        ids = torch.cat([anchors, answers] + ([] if one_vs_all else [torch.randint(len(self.entities), (job["negatives"],))]))
        rows = self.entities.index_select(0, ids).requires_grad_()
        h, t, negatives = rows.split([size, size, len(ids) - 2 * size])
        r = self.relations.index_select(0, relations)
        with torch.autocast("cpu", torch.bfloat16, enabled=job.get("bfloat16", False)):
            q = self.query(h, r)
            if one_vs_all:
                loss = F.cross_entropy(self.matrix(q, self.entities), answers)
            else:
                scores = torch.cat([self.paired(q, t)[:, None], self.matrix(q, negatives)], 1)
                loss = F.cross_entropy(scores, torch.zeros_like(answers))
            if job["relationWeight"]:
                (a, b), (c, d) = h.chunk(2, 1), t.chunk(2, 1)
                pairs = torch.cat([a * c + b * d, a * d - b * c], 1)
                loss = loss + job["relationWeight"] * F.cross_entropy(pairs @ self.relations.T, relations)
        if job["n3"]:
            loss = loss + job["n3"] * sum(n3(x, self.parts) for x in ([h, t] if job["model"] == "quate" else [h, r, t]))
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        if not one_vs_all:
            self.update_rows(ids, rows.grad)

    def update_rows(self, ids, gradient):
        """Adagrad on the rows used, which is faster than the optimiser's sparse and dense forms."""
        distinct, places = ids.unique(return_inverse=True)
        gradient = gradient.new_zeros(len(distinct), gradient.shape[1]).index_add_(0, places, gradient)
        squares = self.squares.index_select(0, distinct).addcmul_(gradient, gradient)
        self.squares.index_copy_(0, distinct, squares)
        self.entities.index_add_(0, distinct, gradient.div_(squares.sqrt_().add_(1e-10)), alpha=-self.job["lr"])

    @torch.no_grad()
    def mrr(self, queries, known):
        scores = self.matrix(self.query(self.entities[queries[:, 0]], self.relations[queries[:, 1]]), self.entities)
        targets = scores.gather(1, queries[:, 2:])
        for row, (anchor, relation, _) in enumerate(queries.tolist()):
            scores[row, known[anchor, relation]] = -math.inf
        return (1 / (1 + (scores > targets).sum(1) + (scores == targets).sum(1) / 2)).mean().item()


def queries_a_second(learner, batches, seconds):
    learner.step(batches[0])
    start, done = time.perf_counter(), 0
    while time.perf_counter() - start < seconds:
        learner.step(batches[done % (len(batches) - 1)])
        done += 1
    return done * len(batches[0]) / (time.perf_counter() - start)


def seconds_to_mrr(learner, splits, job):
    known = {}
    for anchor, relation, answer in torch.cat(splits).tolist():
        known.setdefault((anchor, relation), []).append(answer)
    spent = 0
    for _ in range(job["epochs"]):
        start = time.perf_counter()
        for batch in splits[0][torch.randperm(len(splits[0]))].split(job["batchSize"]):
            learner.step(batch)
        spent += time.perf_counter() - start
        if learner.mrr(splits[1], known) >= job["mrr"]:
            return spent
    return None


figures, graphs = [], {}
for job in json.loads(sys.argv[1]):
    torch.manual_seed(0)
    if job["folder"] not in graphs:
        graphs[job["folder"]] = read_splits(job["folder"])
    splits, entity_count, relation_count = graphs[job["folder"]]
    splits = [both_ways(split, relation_count) for split in splits]
    learner = Learner(job, entity_count, relation_count)
    if "mrr" in job:
        figures.append(seconds_to_mrr(learner, splits, job))
    else:
        figures.append(queries_a_second(learner, splits[0][torch.randperm(len(splits[0]))].split(job["batchSize"]), job["seconds"]))
print(json.dumps(figures))
