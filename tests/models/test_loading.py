import numpy as np
import pytest
import tiny
import torch
import transformers

from xbench import UsageError
from xbench.models import load_model
from xbench.models.classes import ClassNames
from xbench.tasks import Example


def logits_of(model):
    with model.session():
        return model.engine.logits([item.row for item in tiny.inputs(model)])


def test_the_key_follows_content_and_not_the_folder(tmp_path):
    key = load_model(tiny.save(tmp_path / "a")).key
    assert load_model(tiny.save(tmp_path / "b")).key == key
    assert load_model(tiny.save(tmp_path / "a", seed=1)).key != key
    assert load_model(tiny.save(tmp_path / "a", layer_norm_eps=0.1)).key != key
    assert load_model(str(tmp_path / "b"), max_length=12).key != key
    assert load_model(str(tmp_path / "b"), tiny.tokenizer("roberta")).key != key


def test_a_bfloat16_checkpoint_loads_in_float32(tmp_path):
    tiny.module().bfloat16().save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    assert load_model(tmp_path).module.dtype == torch.float32
    assert np.isfinite(logits_of(load_model(tmp_path, dtype="bfloat16"))).all()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_a_slow_precision_is_pointed_out(tiny_folder, monkeypatch, capsys, dtype):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    load_model(tiny_folder, dtype=dtype, device="cpu")
    assert (f"no {dtype} kernels" in capsys.readouterr().err) == (dtype != "float32")


def test_a_loaded_model_is_not_converted_in_place():
    module = tiny.module().bfloat16()
    assert load_model(module, tiny.tokenizer()).module.dtype == torch.float32
    assert module.dtype == torch.bfloat16


def test_an_untrained_head_is_refused(tmp_path):
    tiny.module("gpt2").transformer.save_pretrained(tmp_path)
    tiny.tokenizer("gpt2").save_pretrained(tmp_path)
    with pytest.raises(UsageError, match=r"not a trained classifier.*GPT2Model"):
        load_model(tmp_path)


def test_pickled_weights_are_refused(tmp_path):
    tiny.save(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(tiny.module().state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(UsageError, match="safetensors"):
        load_model(tmp_path)


def test_a_folder_without_a_tokenizer_is_refused(tmp_path):
    tiny.module().save_pretrained(tmp_path)
    with pytest.raises(UsageError, match="tokenizer"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_length": 1000}, "between 5 and 40"),
        ({"dtype": "float23"}, "Did you mean 'float32'"),
        ({"device": "abacus"}, "Try --device cpu"),
    ],
)
def test_bad_options_name_the_way_out(tiny_folder, options, message):
    with pytest.raises(UsageError, match=message):
        load_model(tiny_folder, **options)


@pytest.mark.parametrize("labels", [("no", "yes"), ("a", "b", "c")])
@pytest.mark.parametrize("base_has_head", [True, False])
@pytest.mark.parametrize(("family", "layer"), [("bert", "query"), ("distilbert", "q_lin")])
def test_a_lora_adapter_gives_pefts_logits(tmp_path, labels, base_has_head, family, layer):
    peft = pytest.importorskip("peft")
    base = tmp_path / "base"
    (tiny.module(family) if base_has_head else tiny.module(family).base_model).save_pretrained(base)
    tiny.tokenizer(family).save_pretrained(base)
    module = transformers.AutoModelForSequenceClassification.from_pretrained(
        base, id2label=dict(enumerate(labels)), ignore_mismatched_sizes=True
    )
    config = peft.LoraConfig(
        task_type="SEQ_CLS", r=2, target_modules=[layer], init_lora_weights=False
    )
    adapted = peft.get_peft_model(module, config).eval()
    adapted.save_pretrained(tmp_path / "adapter")
    with torch.no_grad():
        expected = adapted(
            **tiny.tokenizer(family)(tiny.TEXTS, padding=True, return_tensors="pt")
        ).logits
    np.testing.assert_allclose(logits_of(load_model(tmp_path / "adapter")), expected, atol=1e-4)
    np.testing.assert_allclose(
        logits_of(load_model(adapted, tiny.tokenizer())), expected, atol=1e-4
    )


def test_a_model_that_padding_disturbs_is_run_unpadded():
    class CarelessForSequenceClassification(tiny.BagOfWordsForSequenceClassification):
        def forward(self, input_ids=None, attention_mask=None, inputs_embeds=None, **_):
            return super().forward(input_ids, torch.ones_like(attention_mask), inputs_embeds)

    module = CarelessForSequenceClassification(tiny.module().config)
    module.load_state_dict(tiny.bag_of_words({"cold": -1, "[PAD]": 5}).state_dict())
    model = load_model(module, tiny.tokenizer())
    assert not model.takes_padding
    assert logits_of(model)[:, 1].tolist() == [-1, 0, 0, 0, 0]


def test_a_subclass_that_pools_otherwise_is_neither_pruned_nor_mistaken_for_its_parent():
    class MeanForSequenceClassification(transformers.BertForSequenceClassification):
        def forward(self, attention_mask=None, return_dict=True, **inputs):
            states = self.bert(attention_mask=attention_mask, **inputs)[0]
            mean = (states * attention_mask[..., None]).sum(1) / attention_mask.sum(1, True)
            return transformers.modeling_outputs.SequenceClassifierOutput(
                logits=self.classifier(mean)
            )

    parent = tiny.module()
    module = MeanForSequenceClassification(parent.config).eval()
    module.load_state_dict(parent.state_dict())
    with torch.no_grad():
        expected = module(**tiny.tokenizer()(tiny.TEXTS, padding=True, return_tensors="pt")).logits
    model = load_model(module, tiny.tokenizer())
    np.testing.assert_allclose(logits_of(model), expected, atol=1e-4)
    assert load_model(module, tiny.tokenizer()).key == model.key != tiny.model().key


def test_a_users_hook_changes_the_key_and_the_librarys_does_not():
    module = tiny.module(attn_implementation="eager")
    key = load_model(module, tiny.tokenizer()).key
    module(torch.tensor([[0, 2]]), output_attentions=True)
    assert load_model(module, tiny.tokenizer()).key == key
    module.classifier.register_forward_hook(lambda _module, _inputs, logits: -logits)
    assert load_model(module, tiny.tokenizer()).key != key


def test_a_model_outside_the_table_is_wrapped_too():
    module = tiny.module("megatron-bert")
    model = load_model(module, tiny.tokenizer())
    with torch.no_grad():
        expected = module(**tiny.tokenizer()(tiny.TEXTS, padding=True, return_tensors="pt")).logits
    assert model.family is None and model.takes_embeddings
    np.testing.assert_allclose(logits_of(model), expected, atol=1e-4)


def classes(names, labels=None):
    return ClassNames.of(transformers.BertConfig(id2label=dict(enumerate(names))), labels)


def test_labels_are_matched_by_name_and_not_by_order():
    nli = classes(["CONTRADICTION", "Entailment", "neutral"])
    assert [nli.gold(Example("0", "x", label=name)) for name in ("entailment", "2", None)] == [
        1,
        2,
        None,
    ]
    assert (nli.target("Neutral"), nli.target(0), nli.target("1")) == (2, 0, 1)
    with pytest.raises(UsageError, match=r"'maybe' \(row 3\) is not one of"):
        nli.gold(Example("0", "x", label="maybe", origin="row 3"))


def test_placeholder_names_need_labels():
    example = Example("0", "x", label="positive")
    with pytest.raises(UsageError, match="--labels"):
        classes(["LABEL_0", "LABEL_1"]).gold(example)
    assert classes(["LABEL_0", "LABEL_1"], ["Positive", "negative"]).gold(example) == 0
    with pytest.raises(UsageError, match="2 different names"):
        classes(["LABEL_0", "LABEL_1"], ["a", "b", "c"])


def test_digits_that_are_names_are_not_indices():
    stars = classes(["1", "2", "3"])
    assert (stars.index("1"), stars.index("0")) == (0, None)


def test_the_hubs_kernels_stay_off(tiny_folder):
    assert not load_model(tiny_folder).module.use_kernels
