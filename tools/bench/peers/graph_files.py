"""What the embedding peers share: a benchmark's splits as id tensors."""
import torch


def read_splits(folder):
    """Returns the [count, 3] tensors of train, valid and test, and the numbers of entities and relations."""
    entities, relations = {}, {}

    def index(ids, name):
        return ids.setdefault(name, len(ids))

    splits = []
    for split in ("train", "valid", "test"):
        rows = (line.rstrip("\n").split("\t") for line in open(f"{folder}/{split}.tsv", encoding="utf8"))
        splits.append(torch.tensor([[index(entities, h), index(relations, r), index(entities, t)] for h, r, t in rows]))
    return splits, len(entities), len(relations)
