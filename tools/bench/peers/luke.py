"""Fine-tunes LUKE with transformers' own heads in float32: python luke.py JOBS.json

Each job holds keplm's settings, and its examples as tokens. Prints the processor seconds of each job's steps, in each order.
"""
import json
import sys
import time

import torch
import transformers as hf
from torch.nn.utils.rnn import pad_sequence
from transformers.trainer_pt_utils import get_length_grouped_indices

HEADS = {"type": hf.LukeForEntityClassification, "relation": hf.LukeForEntityPairClassification, "tag": hf.LukeForEntitySpanClassification}
torch.set_num_threads(1)
hf.logging.set_verbosity_error()
hf.logging.disable_progress_bar()


def padded(rows, value=0):
    return pad_sequence([torch.tensor(row, dtype=torch.long) for row in rows], True, value)


def collate(frames, task, labels, padding):
    """Words, entities and mentions are each padded to the longest of the batch."""
    field = lambda of: [[of(entity) for entity in frame["entities"]] for frame in frames]
    starts, ends = padded(field(lambda entity: entity["start"])), padded(field(lambda entity: entity["end"]))
    places = starts[..., None] + torch.arange((ends - starts).max())
    batch = {
        "input_ids": padded([frame["ids"] for frame in frames], padding),
        "attention_mask": padded([[1] * len(frame["ids"]) for frame in frames]),
        "entity_ids": padded(field(lambda entity: entity["id"])),
        "entity_attention_mask": padded(field(lambda entity: 1)),
        "entity_position_ids": places.masked_fill(places >= ends[..., None], -1),
    }
    wanted = [frame["labels"] for frame in frames]
    if task == "type":
        return batch | {"labels": torch.tensor([[float(label in own) for label in range(labels)] for own in wanted])}
    if task == "relation":
        return batch | {"labels": padded(wanted)[:, 0]}
    return batch | {"labels": padded(wanted, -100), "entity_start_positions": starts, "entity_end_positions": (ends - 1).clamp(min=0)}


def seconds_of(job, by_length):
    torch.manual_seed(0)
    settings, examples = job["settings"], job["examples"]
    task, size = settings["task"], settings["batchSize"]
    labels = len(settings["labels"]) + (task == "tag")
    model = HEADS[task].from_pretrained(job["encoder"], num_labels=labels).train()
    lengths = [max(len(frame["ids"]) + len(frame["entities"]) for frame in frames) for frames in examples]
    # The second is the Trainer's group_by_length.
    order = get_length_grouped_indices(lengths, size) if by_length else torch.randperm(len(examples)).tolist()
    groups = [[frame for at in order[first : first + size] for frame in examples[at]] for first in range(0, len(order), size)]
    batches = [collate(frames, task, labels, model.config.pad_token_id) for frames in groups]
    optimizer = torch.optim.AdamW(model.parameters(), settings["lr"], weight_decay=settings["weightDecay"], fused=True)
    started = time.process_time()
    for batch in batches:
        model(**batch).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), settings["clipNorm"])
        optimizer.step()
        optimizer.zero_grad()
    return time.process_time() - started


jobs = json.load(open(sys.argv[1]))
print(json.dumps([{"shuffled": seconds_of(job, False), "byLength": seconds_of(job, True)} for job in jobs]))
