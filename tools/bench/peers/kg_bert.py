"""KG-BERT scoring in transformers, in float32: python kg_bert.py JOB.json"""
import json
import sys
import time

import torch
import transformers as hf

job = json.load(open(sys.argv[1]))
hf.logging.set_verbosity_error()
hf.logging.disable_progress_bar()
torch.set_num_threads(job["threads"])
tokenizer = hf.AutoTokenizer.from_pretrained(job["encoder"]).backend_tokenizer
tokenizer.no_padding()
model = hf.AutoModelForSequenceClassification.from_pretrained(job["encoder"], dtype=torch.float32).eval()
model.classifier.load_state_dict({"weight": torch.tensor(job["weight"]).view(2, -1), "bias": torch.tensor(job["bias"])})
CLS, SEP = tokenizer.token_to_id("[CLS]"), tokenizer.token_to_id("[SEP]")
BATCH = 64


def sequence(head, relation, tail, max_length):
    while len(head) + len(relation) + len(tail) > max_length - 4:
        max((tail, head, relation), key=len).pop()
    segments = [0] * (len(head) + 2) + [1] * (len(relation) + 1) + [0] * (len(tail) + 1)
    return [CLS, *head, SEP, *relation, SEP, *tail, SEP], segments


@torch.inference_mode()
def score(triples, max_length, fixed):
    parts = tokenizer.encode_batch([text for triple in triples for text in triple], add_special_tokens=False)
    rows = [sequence(*(part.ids for part in parts[at : at + 3]), max_length) for at in range(0, len(parts), 3)]
    scores = []
    for first in range(0, len(rows), BATCH):
        ids, segments = zip(*rows[first : first + BATCH])
        width = max_length if fixed else max(map(len, ids))
        pad = lambda lists: torch.tensor([values + [0] * (width - len(values)) for values in lists])
        mask = pad([[1] * len(values) for values in ids])
        logits = model(input_ids=pad(ids), token_type_ids=pad(segments), attention_mask=mask).logits
        scores += (logits[:, 1] - logits[:, 0]).tolist()
    return scores


def measure(work, fixed):
    started = time.perf_counter()
    scores = score(work["triples"], work["maxLength"], fixed)
    return {"rate": len(scores) / (time.perf_counter() - started), "scores": scores}


score(job["works"][0]["triples"][:BATCH], job["works"][0]["maxLength"], False)
print(json.dumps([{"batch": measure(work, False), "fixed": measure(work, True)} for work in job["works"]]))
