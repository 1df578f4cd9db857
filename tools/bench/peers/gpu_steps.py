"""Examples a second of whole training steps on PyTorch's graphics card, if it has one: python gpu_steps.py JOB_JSON"""
import itertools
import json
import sys
import time

import torch
import torch.nn.functional as F
import transformers as hf
from graph_files import read_splits

job = json.loads(sys.argv[1])
has_card = torch.accelerator.is_available()
device = torch.accelerator.current_accelerator().type if has_card else "cpu"
torch.set_default_device(device)
# TensorFlow too uses TensorFloat-32 where the card has it.
torch.set_float32_matmul_precision("high" if has_card else "highest")
hf.logging.set_verbosity_error()
hf.logging.disable_progress_bar()


def rate(loss_of, optimizer, steps, examples, bfloat16=False):
    def train(count):
        for _ in range(count):
            with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
                loss = loss_of()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        if has_card:
            torch.accelerator.synchronize()

    train(2)
    started = time.perf_counter()
    train(steps)
    return steps * examples / (time.perf_counter() - started)


def masked_lm(folder, rows, length, steps):
    model = hf.AutoModelForMaskedLM.from_pretrained(folder).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)

    def loss():
        ids = torch.randint(model.config.vocab_size, (rows, length))
        picks = torch.randperm(ids.numel())[: round(0.15 * ids.numel())]
        # As in keplm, only the picked positions get logits.
        states = model.bert(input_ids=ids).last_hidden_state.flatten(0, 1)[picks]
        return F.cross_entropy(model.cls(states), ids.flatten()[picks])

    return {"float32": rate(loss, optimizer, steps, rows), "bfloat16 autocast": rate(loss, optimizer, steps, rows, True)}


def embeddings(folder, model, dim, batchSize, negatives, lr, steps, **_):
    (train, *_), entity_count, relation_count = read_splits(folder)
    queries = torch.cat([train, train.flip(1) + torch.tensor([0, relation_count, 0])])
    batches = itertools.cycle(queries[torch.randperm(len(queries))].split(batchSize)[:-1])
    entities, relations = ((1e-3 * torch.randn(n, dim)).requires_grad_() for n in (entity_count, 2 * relation_count))

    def complex_loss():
        anchors, links, answers = next(batches).T
        (a, b), (c, d) = F.embedding(anchors, entities).chunk(2, 1), F.embedding(links, relations).chunk(2, 1)
        return F.cross_entropy(torch.cat([a * c - b * d, a * d + b * c], 1) @ entities.T, answers)

    def transe_loss():
        anchors, links, answers = next(batches).T
        rows = F.embedding(torch.cat([anchors, answers, torch.randint(entity_count, (negatives,))]), entities)
        heads, tails, others = rows.split([batchSize, batchSize, negatives])
        asked = heads + F.embedding(links, relations)
        distances = torch.cat([(asked - tails).abs().sum(1, keepdim=True), torch.cdist(asked, others, p=1)], 1)
        return F.cross_entropy(-distances, torch.zeros_like(answers))

    loss = {"complex": complex_loss, "transe": transe_loss}[model]
    return rate(loss, torch.optim.Adagrad([entities, relations], lr=lr), steps, batchSize)


figures = {"encoder": masked_lm(**job["encoder"]), "embeddings": [embeddings(**each) for each in job["embeddings"]]}
print(json.dumps({"device": device, **figures}))
