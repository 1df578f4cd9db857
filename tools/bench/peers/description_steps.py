"""KEPLER and SimKGC as their papers describe them, padded per batch, for a number of seconds.

description_steps.py kepler|simkgc ENCODER GRAPH.json MAX_LENGTH SECONDS [rank]
"""
import json
import random
import sys
import time

import torch
import torch.nn.functional as F
from transformers import AutoModel, AutoTokenizer

recipe, name, path, max_length, seconds = *sys.argv[1:4], int(sys.argv[4]), float(sys.argv[5])
graph = json.load(open(path, encoding="utf8"))
texts, relation_texts, train = graph["entities"], graph["relations"], graph["train"]
tokenizer = AutoTokenizer.from_pretrained(name)
random.seed(0)
torch.manual_seed(0)


def load():
    return AutoModel.from_pretrained(name, hidden_dropout_prob=0, attention_probs_dropout_prob=0).train()


def encode(model, first, second=None, mean=False):
    batch = tokenizer(first, second, padding=True, truncation=True, max_length=max_length, return_tensors="pt")
    states = model(**batch).last_hidden_state
    return F.normalize((states * batch["attention_mask"].unsqueeze(-1)).sum(1)) if mean else states[:, 0]


encoders = [load() for _ in range(1 if recipe == "kepler" else 2)]
dim, margin = encoders[0].config.hidden_size, 4
relations = torch.nn.Parameter(torch.empty(len(relation_texts), dim).uniform_(-1, 1) * (margin + 2) / dim)
facts = set(map(tuple, train))


def corrupted(make):
    while make(entity := random.randrange(len(texts))) in facts:
        pass
    return entity


def kepler_loss():
    """Six passes for each triple: its two ends, and both ends of each of its two corruptions."""
    triples = random.sample(train, 32)
    heads, kinds, tails = map(list, zip(*triples))
    false_heads = [corrupted(lambda e: (e, r, t)) for _, r, t in triples]
    false_tails = [corrupted(lambda e: (h, r, e)) for h, r, _ in triples]

    def score(*ends):
        head, tail = (encode(encoders[0], [texts[entity] for entity in end]) for end in ends)
        return margin - (head + relations[kinds] - tail).norm(p=1, dim=1)

    negative = F.softplus(score(false_heads, tails)) + F.softplus(score(heads, false_tails))
    return (F.softplus(-score(heads, tails)) + negative / 2).mean(), 2 * len(triples)


def simkgc_loss():
    """Three passes for each directed query: the anchor with its relation, the answer, and the anchor as a negative."""
    queries = [
        (h, relation_texts[r], t) if random.random() < 0.5 else (t, f"inverse {relation_texts[r]}", h)
        for h, r, t in random.sample(train, 64)
    ]
    anchors, kinds, answers = zip(*queries)
    asked = encode(encoders[0], [texts[entity] for entity in anchors], list(kinds), mean=True)
    found, selves = (encode(encoders[1], [texts[entity] for entity in side], mean=True) for side in (answers, anchors))
    logits = (asked @ found.T - 0.02 * torch.eye(len(queries))) / 0.05
    labels = torch.arange(len(queries))
    with_selves = torch.cat([logits, (asked * selves).sum(1, keepdim=True) / 0.05], 1)
    return F.cross_entropy(with_selves, labels) + F.cross_entropy(logits.T, labels), len(queries)


@torch.no_grad()
def validation_mrr():
    vectors = encode(encoders[0].eval(), texts)
    known = facts | set(map(tuple, graph["valid"] + graph["test"]))
    ranks = []
    for h, r, t in graph["valid"]:
        for query, answer, make in ((vectors[h] + relations[r], t, lambda e: (h, r, e)), (vectors[t] - relations[r], h, lambda e: (e, r, t))):
            distances = (vectors - query).norm(p=1, dim=1).tolist()
            ranks.append(1 + sum(d < distances[answer] and make(e) not in known for e, d in enumerate(distances)))
    return sum(1 / rank for rank in ranks) / len(ranks)


groups = [{"params": [p for model in encoders for p in model.parameters()]}, {"params": [relations], "lr": 1e-2}]
optimizer = torch.optim.AdamW(groups, lr=2e-4, fused=True)


def step():
    loss, queries = kepler_loss() if recipe == "kepler" else simkgc_loss()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return queries


step()
done, start = 0, time.perf_counter()
while time.perf_counter() - start < seconds:
    done += step()
elapsed = time.perf_counter() - start
print(json.dumps({"queries": done, "seconds": elapsed, "mrr": validation_mrr() if "rank" in sys.argv else None}))
