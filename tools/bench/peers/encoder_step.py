"""Seconds of whole training steps in transformers, and of encoding in sentence-transformers: python encoder_step.py JOB.json"""
import json
import resource
import sys
import time

import torch
import transformers as hf

job = json.load(open(sys.argv[1]))
hf.logging.set_verbosity_error()
hf.logging.disable_progress_bar()
torch.manual_seed(0)
tokenizer = hf.AutoTokenizer.from_pretrained(job["model"])
# An emulated bfloat16 is many times slower than float32, and nobody would choose it.
native_bfloat16 = torch.ops.mkldnn._is_mkldnn_bf16_supported()
precisions = {"float32": False} | ({"bfloat16 autocast": True} if native_bfloat16 else {})


def seconds_of(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def time_steps(parameters, loss_of, kinds, bfloat16, clip):
    optimizer = torch.optim.AdamW(parameters, lr=1e-5, fused=True)

    def train(batches):
        for texts in batches:
            with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                loss = loss_of(texts)
            loss.backward()
            if clip:
                torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            optimizer.zero_grad()

    # Only bfloat16's kernels are made anew for each shape.
    train([batch for kind in kinds for batch in job[kind]] if bfloat16 else job[kinds[0]][:1])
    return {kind: seconds_of(lambda: train(job[kind])) for kind in kinds}


def classifier(bfloat16):
    bert = hf.AutoModel.from_pretrained(job["model"], add_pooling_layer=False).train()
    head = torch.nn.Linear(bert.config.hidden_size, 2)

    def loss_of(texts):
        batch = tokenizer(texts, truncation=True, max_length=job["length"], return_tensors="pt")
        logits = head(bert(**batch).last_hidden_state.mean(1))
        return torch.nn.functional.cross_entropy(logits, torch.arange(len(texts)) % 2)

    return time_steps([*bert.parameters(), *head.parameters()], loss_of, ["equal"], bfloat16, clip=False)


def masked_lm(bfloat16):
    model = hf.AutoModelForMaskedLM.from_pretrained(job["model"]).train()
    collate = hf.DataCollatorForLanguageModeling(tokenizer)

    def loss_of(texts):
        rows = tokenizer(texts, truncation=True, max_length=job["maxLength"])["input_ids"]
        return model(**collate([{"input_ids": ids} for ids in rows])).loss

    return time_steps(list(model.parameters()), loss_of, ["padded", "grouped"], bfloat16, clip=True)


def encoding(bfloat16):
    # Imported late, so that it does not count in the classifier's memory.
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(job["model"], device="cpu")
    model.max_seq_length = job["maxLength"]
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        model.encode(job["texts"][:32])
        return {"encoding": seconds_of(lambda: model.encode(job["texts"]))}


seconds, megabytes = {}, None
for work in (classifier, masked_lm, encoding):
    for precision, bfloat16 in precisions.items():
        for kind, taken in work(bfloat16).items():
            seconds.setdefault(kind, {})[precision] = taken
        # The first peak is the float32 classifier's. macOS counts it in bytes, and Linux in KiB.
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        megabytes = megabytes or peak * (1e-6 if sys.platform == "darwin" else 1024e-6)

matrix = torch.full((job["size"], job["size"]), 0.5)
product = torch.empty_like(matrix)
gflops = 2e-9 * job["size"] ** 3 / min(seconds_of(lambda: torch.mm(matrix, matrix, out=product)) for _ in range(8))
print(json.dumps({"seconds": seconds, "megabytes": megabytes, "gflops": gflops, "nativeBfloat16": native_bfloat16}))
