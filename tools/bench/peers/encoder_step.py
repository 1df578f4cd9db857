"""Texts a second of whole training steps in transformers: python encoder_step.py JOB.json"""
import json
import sys
import time

import torch
import transformers as hf

job = json.load(open(sys.argv[1]))
hf.logging.set_verbosity_error()
hf.logging.disable_progress_bar()
torch.manual_seed(0)
tokenizer = hf.AutoTokenizer.from_pretrained(job["model"])
bert = hf.AutoModel.from_pretrained(job["model"], add_pooling_layer=False).train()
head = torch.nn.Linear(bert.config.hidden_size, 2)
optimizer = torch.optim.AdamW([*bert.parameters(), *head.parameters()], lr=1e-5, fused=True)


def step(texts, bfloat16):
    batch = tokenizer.pad({"input_ids": texts}, return_tensors="pt")
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        states = bert(**batch).last_hidden_state
        shares = batch["attention_mask"] / batch["attention_mask"].sum(1, keepdim=True)
        logits = head((states * shares[..., None]).sum(1))
        loss = torch.nn.functional.cross_entropy(logits, torch.arange(len(texts)) % 2)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def rate(texts, size, bfloat16=False):
    batches = [texts[first : first + size] for first in range(0, len(texts), size)]
    # Without hardware for bfloat16, a step takes so long that a few texts of one must do.
    if bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        batches, warm_up = [texts[:2]], [texts[0][:4]]
    else:
        warm_up = batches[-1]
    step(warm_up, bfloat16)
    started = time.perf_counter()
    for batch in batches:
        step(batch, bfloat16)
    return sum(map(len, batches)) / (time.perf_counter() - started)


size, equal, real = job["batchSize"], job["equal"], job["real"]
rates = {"equal": rate(equal, size), "real": rate(real, size), "grouped": rate(sorted(real, key=len), size)}
rates |= {"equalBfloat16": rate(equal, size, True), "realBfloat16": rate(real, size, True)}
print(json.dumps({**rates, "nativeBfloat16": torch.ops.mkldnn._is_mkldnn_bf16_supported()}))
