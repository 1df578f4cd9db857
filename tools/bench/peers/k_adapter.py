"""Pretrains a factual K-Adapter in PyTorch on one thread: python k_adapter.py JOB.json

The job holds keplm's settings and examples. Each batch is padded to its longest text, and the frozen encoder runs on it
with no gradient. Prints the CPU time of the steps.
"""
import json
import math
import sys
import time

import torch
import transformers as hf
from torch import nn

job = json.load(open(sys.argv[1]))
settings = job["settings"]
torch.set_num_threads(1)
torch.manual_seed(settings["seed"])
hf.logging.set_verbosity_error()
hf.logging.disable_progress_bar()
tokenizer = hf.AutoTokenizer.from_pretrained(job["encoder"])
bert = hf.AutoModel.from_pretrained(job["encoder"], add_pooling_layer=False, dtype=torch.float32).eval()
hidden, width, rate = bert.config.hidden_size, settings["adapterWidth"], settings["dropout"]
labels = sorted({example["label"] for example in job["examples"]})


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        heads = width * bert.config.num_attention_heads // hidden
        self.down, self.up = nn.Linear(hidden, width), nn.Linear(width, hidden)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, 4 * width, rate, "gelu", batch_first=True)
            for _ in range(settings["adapterDepth"])
        )
        for layer in self.layers:
            # BERT's layer has no dropout inside its feed-forward half.
            layer.dropout = nn.Identity()
        for projection in [self.down, self.up]:
            nn.init.normal_(projection.weight, std=0.0002)
            nn.init.zeros_(projection.bias)

    def forward(self, states, padding):
        inner = self.down(states)
        for layer in self.layers:
            inner = layer(inner, src_key_padding_mask=padding)
        return states + self.up(inner)


class FactualAdapter(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in settings["taps"])
        self.fusion = nn.Linear(2 * hidden, hidden)
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(rate), nn.Linear(2 * hidden, len(labels)))

    def forward(self, states, padding, markers):
        output = 0
        for block, tap in zip(self.blocks, settings["taps"]):
            output = block(states[tap] + output, padding)
        at = torch.arange(len(markers))[:, None], markers
        return self.head(self.fusion(torch.cat([states[-1][at], output[at]], -1)))


def encode(example):
    """The token ids, with @ around the head and # around the tail, and the places of the opening markers."""
    inputs = tokenizer(example["text"], return_offsets_mapping=True)
    ids, markers = [], [0, 0]
    for token, (start, end) in zip(inputs["input_ids"], inputs["offset_mapping"]):
        sides = [(side, mark) for side, mark in enumerate(example["marks"]) if end > start]
        for side in [side for side, mark in sides if start == mark["start"]]:
            markers[side] = len(ids)
            ids.append(marker_ids[side])
        ids += [token] + [marker_ids[side] for side, mark in sides if end == mark["end"]]
    return {"input_ids": ids}, markers, labels.index(example["label"])


marker_ids = tokenizer.convert_tokens_to_ids(["@", "#"])
examples = [encode(example) for example in job["examples"]]
model = FactualAdapter().train()
optimizer = torch.optim.AdamW(model.parameters(), settings["lr"], weight_decay=settings["weightDecay"], fused=True)
steps = settings["epochs"] * math.ceil(len(examples) / settings["batchSize"])
schedule = hf.get_linear_schedule_with_warmup(optimizer, math.ceil(settings["warmup"] * steps), steps)

started = time.process_time()
for _ in range(settings["epochs"]):
    for batch in torch.randperm(len(examples)).split(settings["batchSize"]):
        texts, markers, wanted = zip(*[examples[at] for at in batch])
        inputs = tokenizer.pad(list(texts), return_tensors="pt")
        with torch.no_grad():
            states = bert(**inputs, output_hidden_states=True).hidden_states
        logits = model(states, inputs["attention_mask"] == 0, torch.tensor(markers))
        nn.functional.cross_entropy(logits, torch.tensor(wanted)).backward()
        nn.utils.clip_grad_norm_(model.parameters(), settings["clipNorm"])
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
print(json.dumps({"cpuSeconds": time.process_time() - started}))
