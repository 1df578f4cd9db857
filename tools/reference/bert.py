"""What Python transformers computes, for the encoder's tests to compare with.

python tools/reference/bert.py fixtures FOLDER             writes the tiny models and their reference values
python tools/reference/bert.py reference MODEL OUT ...     writes the reference values of any models
python tools/reference/bert.py states MODEL OUT ...        the same without gradients
"""
import json
import os
import sys

import tokenizers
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
SIZES = dict(hidden_size=12, num_hidden_layers=2, num_attention_heads=3, intermediate_size=20, max_position_embeddings=40)
ROBERTA_SPECIALS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def tiny_model(config):
    torch.manual_seed(0)
    model = hf.AutoModelForMaskedLM.from_config(config)
    # The usual start has zero biases, unit gains and nearly flat attention, which would hide mistakes.
    for name, parameter in model.named_parameters():
        torch.nn.init.normal_(parameter, 1.0 if name.endswith("LayerNorm.weight") else 0.0, 0.3)
    return model


def byte_level_tokenizer():
    learner = tokenizers.Tokenizer(tokenizers.models.BPE())
    learner.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    texts = [*TEXTS[:-1], *TEXTS[-1]]
    learner.train_from_iterator(texts, tokenizers.trainers.BpeTrainer(vocab_size=75, special_tokens=ROBERTA_SPECIALS))
    learned = json.loads(learner.to_str())["model"]
    return hf.RobertaTokenizer(vocab=learned["vocab"], merges=[tuple(pair) for pair in learned["merges"]])


def unigram_tokenizer():
    pieces = ["▁", "▁The", "▁Caf", "é", "s", "ish", "你", "🙂", ".", ",", *(f"▁{piece}" for piece in PIECES[7:19])]
    return hf.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in [*ROBERTA_SPECIALS, *pieces]])


def write_fixtures(root):
    """Each model is kept in another form, so that together they cover the formats."""
    bert, roberta, xlm, forms = (os.path.join(root, name) for name in ["tiny-bert", "tiny-roberta", "tiny-xlm-roberta", "torch"])
    model = tiny_model(hf.BertConfig(vocab_size=len(PIECES), **SIZES))
    model.save_pretrained(bert)
    hf.BertTokenizer(vocab={piece: index for index, piece in enumerate(PIECES)}).save_pretrained(bert)
    os.makedirs(forms, exist_ok=True)
    torch.save(model.state_dict(), os.path.join(forms, "zip.bin"))
    # As EasyNLP names them, and transposed in memory, as models converted from TensorFlow are.
    legacy = {f"backbone.{name}": value.t().contiguous().t() for name, value in model.state_dict().items()}
    torch.save(legacy, os.path.join(forms, "legacy.bin"), _use_new_zipfile_serialization=False)
    for folder, config, tokenizer, dtype, shard in [
        (roberta, hf.RobertaConfig, byte_level_tokenizer(), torch.float16, "3KB"),
        (xlm, hf.XLMRobertaConfig, unigram_tokenizer(), torch.bfloat16, "1GB"),
    ]:
        sizes = SIZES | dict(vocab_size=len(tokenizer), num_hidden_layers=1, type_vocab_size=1, layer_norm_eps=1e-5)
        tiny_model(config(**sizes)).to(dtype).save_pretrained(folder, max_shard_size=shard)
        tokenizer.save_pretrained(folder)
    for folder in bert, roberta, xlm:
        write_reference(folder, os.path.join(folder, "reference.safetensors"), dtype=torch.float32)


def write_reference(name, out, gradients=True, dtype="auto"):
    tokenizer = hf.AutoTokenizer.from_pretrained(name)
    has_head = hf.AutoConfig.from_pretrained(name).architectures[0].endswith("ForMaskedLM")
    loader = hf.AutoModelForMaskedLM if has_head else hf.AutoModel
    model, loading = loader.from_pretrained(name, dtype=dtype, attn_implementation="eager", output_loading_info=True)
    bert = model.eval().base_model
    inputs = [tokenizer(*([text] if isinstance(text, str) else text), return_tensors="pt") for text in TEXTS]
    outputs = [bert(**text, output_hidden_states=True, output_attentions=True) for text in inputs]
    tensors = {
        "states": torch.cat([output.last_hidden_state[0] for output in outputs]),
        "firstLayer/states": outputs[0].hidden_states[1][0],
        "firstLayer/attention": outputs[0].attentions[0][0],
    }
    facts = {"texts": TEXTS, "picks": PICKS, "ids": [text["input_ids"][0].tolist() for text in inputs]}
    facts["offsets"] = tokenizer(TEXTS[:-1], return_offsets_mapping=True)["offset_mapping"]
    if has_head:
        losses = []
        for index, text in enumerate(inputs):
            for position in [position for owner, position in PICKS if owner == index]:
                text["input_ids"][0, position] = tokenizer.mask_token_id
        for index, position in PICKS:
            losses.append(-model(**inputs[index]).logits[0, position].log_softmax(0)[facts["ids"][index][position]])
        loss = torch.stack(losses).mean()
        facts["loss"] = loss.item()
    if has_head and gradients:
        loss.backward()
        # A tied weight has two names.
        for key, value in model.named_parameters(remove_duplicate=False):
            if ".decoder." not in key:
                tensors[f"gradient/{key.removeprefix(model.base_model_prefix + '.')}"] = value.grad
    facts["missing"] = sorted(loading["missing_keys"])
    save_file({key: value.detach().clone() for key, value in tensors.items()}, out, {"facts": json.dumps(facts)})


if __name__ == "__main__":
    # The inputs are tiny, and idle threads would only spin.
    torch.set_num_threads(1)
    job, *arguments = sys.argv[1:]
    if job == "fixtures":
        write_fixtures(*arguments)
    else:
        for name, out in zip(arguments[::2], arguments[1::2]):
            write_reference(name, out, gradients=job == "reference")
