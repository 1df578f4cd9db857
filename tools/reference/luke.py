"""What Python transformers computes with LUKE, for our tests to compare with.

python tools/reference/luke.py fixture FOLDER              writes a tiny model and its reference values
python tools/reference/luke.py reference MODEL OUT ...     writes the reference values of any LUKE folders
"""
import json
import os
import sys

import torch
import transformers as hf
from safetensors.torch import save_file

from bert import SIZES, byte_level_tokenizer

# Texts, and their entities as a title with a first and an end token.
CASES = [
    (["The dog is a small animal."], [("[MASK]", 2, 3), ("[UNK]", 3, 6), ("[MASK2]", 1, 5)]),
    (["Cafés sell coffee"], []),
    (["the cat is small", "is the cat an animal"], [("[MASK]", 1, 3)]),
    (["a <ent> cat <ent> is <ent2> small <ent2>"], [("[MASK]", 2, 5), ("[MASK2]", 6, 9)]),
]
# In the order of the "lite" models, whose [MASK] is the row that transformers takes for padding.
ENTITIES = {title: row for row, title in enumerate(["[MASK]", "[UNK]", "[PAD]", "[MASK2]", "Dog", "Cat"])}


def write_json(folder, name, value):
    with open(os.path.join(folder, name), "w") as file:
        json.dump(value, file)


def write_fixture(folder):
    """In the layout of the published models, which have no tokenizer.json."""
    os.makedirs(folder, exist_ok=True)
    learned = json.loads(byte_level_tokenizer().backend_tokenizer.to_str())["model"]
    words = len(learned["vocab"])
    write_json(folder, "vocab.json", learned["vocab"])
    write_json(folder, "added_tokens.json", {"<ent>": words, "<ent2>": words + 1})
    write_json(folder, "entity_vocab.json", ENTITIES)
    write_json(folder, "tokenizer_config.json", {"tokenizer_class": "LukeTokenizer"})
    with open(os.path.join(folder, "merges.txt"), "w") as file:
        file.writelines(f"{line}\n" for line in ["#version: 0.2", *map(" ".join, learned["merges"])])
    entities = dict(entity_vocab_size=len(ENTITIES), entity_emb_size=8)
    torch.manual_seed(0)
    model = hf.LukeForMaskedLM(hf.LukeConfig(vocab_size=words + 2, type_vocab_size=1, layer_norm_eps=1e-5, **entities, **SIZES))
    model.lm_head.decoder.weight = model.luke.embeddings.word_embeddings.weight
    # The usual start has zero biases, unit gains and nearly flat attention, which would hide mistakes.
    for name, parameter in model.named_parameters():
        torch.nn.init.normal_(parameter, 1.0 if name.endswith("LayerNorm.weight") else 0.0, 0.3)
    model.config.save_pretrained(folder)
    tensors = {name: value.clone() for name, value in model.state_dict().items()}
    save_file(tensors, os.path.join(folder, "model.safetensors"), {"format": "pt"})
    write_reference(folder, os.path.join(folder, "reference.safetensors"), is_fixture=True)


def entity_inputs(entities, rows):
    if not entities:
        return {}
    places = [[*range(start, end), *[-1] * (30 - (end - start))] for _, start, end in entities]
    ids = torch.tensor([[rows[title] for title, _, _ in entities]])
    return dict(entity_ids=ids, entity_position_ids=torch.tensor([places]), entity_attention_mask=torch.ones_like(ids))


def write_reference(folder, out, is_fixture=False):
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    has_heads = is_fixture or hf.AutoConfig.from_pretrained(folder).architectures == ["LukeForMaskedLM"]
    model, loading = (hf.LukeForMaskedLM if has_heads else hf.AutoModel).from_pretrained(folder, output_loading_info=True)
    luke = model.eval().base_model
    luke.entity_embeddings.entity_embeddings.padding_idx = None
    rows = json.load(open(os.path.join(folder, "entity_vocab.json")))
    texts = [tokenizer(*texts, return_tensors="pt") for texts, _ in CASES]
    inputs = [{**text, **entity_inputs(entities, rows)} for text, (_, entities) in zip(texts, CASES)]
    outputs = [luke(**each) for each in inputs]
    # Each text's words, then its entities.
    parts = [part for output in outputs for part in (output.last_hidden_state, output.entity_last_hidden_state)]
    tensors = {"states": torch.cat([part[0] for part in parts if part is not None])}
    facts = {"cases": CASES, "ids": [text["input_ids"][0].tolist() for text in texts], "tokenizer": type(tokenizer).__name__}
    facts |= {kind: sorted(loading[f"{kind}_keys"]) for kind in ["missing", "unexpected"]}
    if has_heads:
        first = model(**inputs[0])
        tensors |= {"wordLogits": first.logits[0], "entityLogits": first.entity_logits[0]}
    if is_fixture:
        tensors["states"].sin().sum().backward()
        tensors |= {f"gradient/{name}": value.grad for name, value in luke.named_parameters() if value.grad is not None}
        text, spans = CASES[0][0][0], [(19, 25), (4, 7)]
        pair = hf.AutoTokenizer.from_pretrained(folder, task="entity_pair_classification")(text, entity_spans=spans)
        facts["pair"] = {"text": text, "spans": spans, **pair}
    save_file({name: value.detach().clone() for name, value in tensors.items()}, out, {"facts": json.dumps(facts)})


if __name__ == "__main__":
    # The inputs are tiny, and idle threads would only spin.
    torch.set_num_threads(1)
    job, *arguments = sys.argv[1:]
    if job == "fixture":
        write_fixture(*arguments)
    else:
        for folder, out in zip(arguments[::2], arguments[1::2]):
            write_reference(folder, out)
