"""What Python transformers computes, for the encoder's tests to compare with.

python tools/reference/bert.py fixture FOLDER          writes the tiny model and its reference values
python tools/reference/bert.py reference MODEL OUT     writes the reference values of any model
"""
import json
import os
import sys

import torch
import transformers as hf
from safetensors.torch import save_file

TEXTS = [
    "The dog is a small animal.",
    "Cafés sell coffee",
    "",
    "a cat, a dog and 你好 unknownish dogs 🙂",
    ["the cat is small", "is the cat an animal"],
]
# Which token of which text is hidden.
PICKS = [(0, 2), (0, 5), (1, 3), (3, 2), (4, 3), (4, 8)]
PIECES = "[PAD] [UNK] [CLS] [SEP] [MASK] . , a an and animal cafe cat coffee dog is sell small the 你 ##s ##ish".split()


def make_tiny_model(folder):
    torch.manual_seed(0)
    config = hf.BertConfig(
        vocab_size=len(PIECES), hidden_size=12, num_hidden_layers=2, num_attention_heads=3, intermediate_size=20, max_position_embeddings=40
    )
    model = hf.BertForMaskedLM(config)
    # The usual start has zero biases, unit gains and nearly flat attention, which would hide mistakes.
    for name, parameter in model.named_parameters():
        torch.nn.init.normal_(parameter, 1.0 if name.endswith("LayerNorm.weight") else 0.0, 0.3)
    model.save_pretrained(folder)
    hf.BertTokenizer(vocab={piece: index for index, piece in enumerate(PIECES)}).save_pretrained(folder)


def write_reference(name, out):
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    has_head = hf.AutoConfig.from_pretrained(name).architectures == ["BertForMaskedLM"]
    loader = hf.AutoModelForMaskedLM if has_head else hf.AutoModel
    model, loading = loader.from_pretrained(name, attn_implementation="eager", output_loading_info=True)
    bert = model.eval().base_model
    inputs = [tokenizer(*([text] if isinstance(text, str) else text), return_tensors="pt") for text in TEXTS]
    outputs = [bert(**text, output_hidden_states=True, output_attentions=True) for text in inputs]
    tensors = {
        "states": torch.cat([output.last_hidden_state[0] for output in outputs]),
        "firstLayer/states": outputs[0].hidden_states[1][0],
        "firstLayer/attention": outputs[0].attentions[0][0],
    }
    facts = {"texts": TEXTS, "picks": PICKS, "ids": [text["input_ids"][0].tolist() for text in inputs]}
    if has_head:
        losses = []
        for index, text in enumerate(inputs):
            for position in [position for owner, position in PICKS if owner == index]:
                text["input_ids"][0, position] = tokenizer.mask_token_id
        for index, position in PICKS:
            losses.append(-model(**inputs[index]).logits[0, position].log_softmax(0)[facts["ids"][index][position]])
        loss = torch.stack(losses).mean()
        loss.backward()
        facts["loss"] = loss.item()
        tensors |= {f"gradient/{key.removeprefix('bert.')}": value.grad for key, value in model.named_parameters()}
    facts["missing"] = sorted(loading["missing_keys"])
    save_file({key: value.detach().clone() for key, value in tensors.items()}, out, {"facts": json.dumps(facts)})


if sys.argv[1] == "fixture":
    make_tiny_model(sys.argv[2])
    write_reference(sys.argv[2], os.path.join(sys.argv[2], "reference.safetensors"))
else:
    write_reference(*sys.argv[2:])
