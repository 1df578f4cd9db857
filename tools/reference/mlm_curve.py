"""Trains the tiny BERT for 20 steps with PyTorch's AdamW, and stores each step's batch and loss beside it.

python tools/reference/mlm_curve.py packages/encoder/src/fixtures/tiny-bert
"""
import json
import os
import random
import sys

import torch
import transformers as hf

SETTINGS = {"steps": 20, "lr": 0.003, "warmup": 0.1, "weightDecay": 0.01, "clipNorm": 1}
PAD, CLS, SEP, MASK = 0, 2, 3, 4


def draw_text(vocabulary):
    ids = [CLS, *(random.randrange(5, vocabulary) for _ in range(random.randint(3, 12))), SEP]
    positions = random.sample(range(1, len(ids) - 1), 2)
    hidden = [MASK if position in positions else token for position, token in enumerate(ids)]
    return {"ids": hidden, "positions": positions, "labels": [ids[position] for position in positions]}


def rate_factor(step):
    rising = SETTINGS["warmup"] * SETTINGS["steps"]
    return (step + 1) / rising if step < rising else (SETTINGS["steps"] - step) / (SETTINGS["steps"] - rising)


random.seed(0)
model = hf.BertForMaskedLM.from_pretrained(sys.argv[1]).eval()
groups = [
    {"params": [p for p in model.parameters() if p.dim() > 1], "weight_decay": SETTINGS["weightDecay"]},
    {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0},
]
optimizer = torch.optim.AdamW(groups, lr=SETTINGS["lr"])
schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, rate_factor)
steps = []
for _ in range(SETTINGS["steps"]):
    texts = [draw_text(model.config.vocab_size) for _ in range(3)]
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(text["ids"]) for text in texts], batch_first=True)
    labels = torch.full_like(ids, -100)
    for row, text in enumerate(texts):
        labels[row, text["positions"]] = torch.tensor(text["labels"])
    loss = model(ids, attention_mask=ids != PAD, labels=labels).loss
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), SETTINGS["clipNorm"])
    optimizer.step()
    schedule.step()
    optimizer.zero_grad()
    steps.append({"texts": texts, "loss": loss.item()})
with open(os.path.join(sys.argv[1], "curve.json"), "w") as out:
    json.dump({"settings": SETTINGS, "steps": steps}, out)
