"""Prints, as JSON, what transformers guesses for each [MASK] sentence of a JSON list on standard input.

python tools/reference/cloze.py MODEL < sentences.json
"""
import json
import sys

import torch
import transformers as hf

torch.set_num_threads(1)
tokenizer = hf.AutoTokenizer.from_pretrained(sys.argv[1])
model = hf.AutoModelForMaskedLM.from_pretrained(sys.argv[1], dtype=torch.float32).eval()
sentences = [sentence.replace("[MASK]", tokenizer.mask_token) for sentence in json.load(sys.stdin)]
guesses = []
with torch.no_grad():
    for first in range(0, len(sentences), 10):
        batch = tokenizer(sentences[first : first + 10], padding=True, return_tensors="pt")
        guesses += model(**batch).logits[batch["input_ids"] == tokenizer.mask_token_id].argmax(1).tolist()
print(json.dumps(tokenizer.convert_ids_to_tokens(guesses)))
