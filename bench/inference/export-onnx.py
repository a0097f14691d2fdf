"""Exports the default cross-encoder as int8 ONNX: the benchmark's baseline where a mirror of the hub has none.

    pip install torch transformers onnx onnxruntime
    python bench/inference/export-onnx.py ~/.cache/nearside/models/exported-reranker
"""
import sys
import tempfile
from pathlib import Path

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from transformers import AutoModelForSequenceClassification, AutoTokenizer

NAME = "cross-encoder/ms-marco-MiniLM-L6-v2"
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, *inputs):
        return self.model(**dict(zip(INPUTS, inputs))).logits


folder = Path(sys.argv[1])
(folder / "onnx").mkdir(parents=True, exist_ok=True)
model = AutoModelForSequenceClassification.from_pretrained(NAME, attn_implementation="eager")
tokenizer = AutoTokenizer.from_pretrained(NAME)
model.config.save_pretrained(folder)
tokenizer.save_pretrained(folder)

example = tokenizer("a question", "a passage", return_tensors="pt")
with tempfile.TemporaryDirectory() as scratch:
    floats = Path(scratch) / "model.onnx"
    torch.onnx.export(
        Logits(model).eval(), tuple(example[name] for name in INPUTS), floats, input_names=INPUTS,
        output_names=["logits"], dynamic_axes={name: {0: "batch", 1: "tokens"} for name in INPUTS},
        opset_version=17, dynamo=False,
    )
    quantize_dynamic(floats, folder / "onnx/model_quantized.onnx", per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)
