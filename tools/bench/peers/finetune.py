"""Fine-tunes with transformers, padding each batch to its longest text: python finetune.py JOB.json

The job holds keplm's settings and the examples as keplm read them. Prints the speed and the validation predictions.
"""
import json
import math
import sys
import time

import torch
import transformers as hf

job = json.load(open(sys.argv[1]))
settings, bfloat16 = job["settings"], job.get("bfloat16", False)
task, labels, size = settings["task"], settings["labels"], settings["batchSize"]
if bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
    sys.exit(print("{}"))
if job.get("threads"):
    torch.set_num_threads(job["threads"])
hf.logging.set_verbosity_error()
hf.logging.disable_progress_bar()
torch.manual_seed(settings["seed"])
tokenizer = hf.AutoTokenizer.from_pretrained(job["encoder"])
cut = {"truncation": True, "max_length": settings["maxLength"]}
IGNORED = -100


class MarkedMentions(torch.nn.Module):
    """transformers has no head for marked mentions, so this is K-Adapter's: a linear layer on the opening markers."""

    def __init__(self, mentions):
        super().__init__()
        self.bert = hf.AutoModel.from_pretrained(job["encoder"], add_pooling_layer=False)
        self.dropout = torch.nn.Dropout(self.bert.config.hidden_dropout_prob)
        self.classifier = torch.nn.Linear(mentions * self.bert.config.hidden_size, len(labels))
        torch.nn.init.normal_(self.classifier.weight, std=0.02)
        torch.nn.init.zeros_(self.classifier.bias)

    def forward(self, markers, **inputs):
        states = self.bert(**inputs).last_hidden_state
        features = states[torch.arange(len(states))[:, None], markers].flatten(1)
        return {"logits": self.classifier(self.dropout(features))}


def encode_marked(example):
    # keplm's offsets count UTF-16 units.
    units, text, done, opened = example["text"].encode("utf-16-le"), "", 0, {}
    edges = [(mark[edge], edge == "start", at) for at, mark in enumerate(example["marks"]) for edge in ["start", "end"]]
    for offset, opens, at in sorted(edges):
        text += units[2 * done : 2 * offset].decode("utf-16-le") + " "
        if opens:
            opened[at] = len(text)
        text, done = text + "@#"[at] + " ", offset
    inputs = tokenizer(text + units[2 * done :].decode("utf-16-le"), **cut)
    markers = [inputs.char_to_token(opened[at]) or 0 for at in sorted(opened)]
    types = [float(label in example["labels"]) for label in labels]
    return {**inputs, "markers": markers}, types if task == "type" else labels.index(example["labels"][0])


def encode_tagged(example):
    inputs = tokenizer(example["words"], is_split_into_words=True, **cut)
    words = inputs.word_ids()
    example["firsts"] = {word: words.index(word) for word in words if word is not None}
    tags = [IGNORED] * len(words)
    for word, first in example["firsts"].items():
        tags[first] = labels.index(example["tags"][word])
    return inputs, tags


def encode_texts(example):
    return tokenizer(*example["texts"], return_token_type_ids=True, **cut), labels.index(example["label"])


def logits_of(batch):
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        return model(**tokenizer.pad([inputs for inputs, _ in batch], return_tensors="pt"))["logits"].float()


def loss_of(batch):
    logits, targets = logits_of(batch), [torch.tensor(target) for _, target in batch]
    if task == "type":
        return torch.nn.functional.binary_cross_entropy_with_logits(logits, torch.stack(targets))
    wanted = torch.nn.utils.rnn.pad_sequence(targets, True, IGNORED) if task == "tag" else torch.stack(targets)
    return torch.nn.functional.cross_entropy(logits.flatten(0, -2), wanted.flatten())


def decode(example, logits):
    if task == "type":
        return [label for label, logit in zip(labels, logits) if logit > 0]
    if task != "tag":
        return labels[logits.argmax()]
    firsts = example["firsts"]
    return [labels[logits[firsts[word]].argmax()] if word in firsts else "O" for word in range(len(example["words"]))]


if task in ["type", "relation"]:
    model, encode = MarkedMentions(1 if task == "type" else 2), encode_marked
else:
    kind = hf.AutoModelForTokenClassification if task == "tag" else hf.AutoModelForSequenceClassification
    model = kind.from_pretrained(job["encoder"], num_labels=len(labels))
    encode = encode_tagged if task == "tag" else encode_texts
train, valid = [[encode(example) for example in job[split]] for split in ["train", "valid"]]

groups = {}
for name, values in model.named_parameters():
    rate = settings["lr"] * (settings["headRate"] if name.startswith("classifier") else 1)
    groups.setdefault((rate, settings["weightDecay"] if values.dim() > 1 else 0), []).append(values)
groups = [{"params": values, "lr": rate, "weight_decay": decay} for (rate, decay), values in groups.items()]
optimizer = torch.optim.AdamW(groups, fused=True)
steps = settings["epochs"] * math.ceil(len(train) / size)
schedule = hf.get_linear_schedule_with_warmup(optimizer, math.ceil(settings["warmup"] * steps), steps)

model.train()
started = time.perf_counter()
for _ in range(settings["epochs"]):
    for batch in torch.randperm(len(train)).split(size):
        loss_of([train[at] for at in batch]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), settings["clipNorm"])
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
seconds = time.perf_counter() - started

model.eval()
predictions = [None] * len(valid)
with torch.no_grad():
    for batch in torch.tensor([len(inputs["input_ids"]) for inputs, _ in valid]).argsort().split(size):
        for at, logits in zip(batch, logits_of([valid[at] for at in batch])):
            predictions[at] = decode(job["valid"][at], logits)
print(json.dumps({"trainSeconds": seconds, "predictions": predictions}))
