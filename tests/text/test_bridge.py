import copy
import json
import pickle

import pytest
import transformers

import tokmill


@pytest.fixture
def tokenizer():
    return tokmill.AutoTokenizer.from_pretrained("byt5")


def test_the_bridge_is_a_view(tokenizer):
    view = tokenizer.as_transformers()
    assert isinstance(view, transformers.PreTrainedTokenizerBase)
    view.padding_side = "left"
    tokenizer.add_tokens(["mill"])
    assert tokenizer.padding_side == view.padding_side == "left"
    assert len(view) == len(tokenizer) == 385
    assert view(["a mill", ""], padding=True) == tokenizer(["a mill", ""], padding=True)
    assert not hasattr(view, "no_such_attribute")


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda view: pickle.loads(pickle.dumps(view))]
)
def test_copies_of_the_bridge_are_independent(tokenizer, duplicate):
    tokenizer.model_max_length = 9
    twin = duplicate(tokenizer.as_transformers())
    assert isinstance(twin, transformers.PreTrainedTokenizerBase)
    assert twin.model_max_length == 9
    twin.model_max_length = 5
    assert tokenizer.model_max_length == 9


@pytest.mark.parametrize("name", ["google-bert/bert-base-uncased", "FacebookAI/roberta-base"])
def test_the_backend_describes_itself_as_the_real_one_does(name):
    ours = tokmill.AutoTokenizer.from_pretrained(name).backend_tokenizer
    theirs = transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer
    assert (ours.model.continuing_subword_prefix or "") == theirs.model.continuing_subword_prefix
    assert json.loads(ours.decoder.__getstate__()) == json.loads(theirs.decoder.__getstate__())
    assert type(theirs).from_str(ours.to_str()).encode("Déjà vu!").ids == theirs.encode("Déjà vu!").ids
    with pytest.raises(AttributeError):
        ours.normalizer = theirs.normalizer
