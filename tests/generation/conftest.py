import json

import pytest
import tiny

SENTENCES = [
    "The soup was cold.",
    "A dog runs across a field.",
    "The waiter was slow but the bread was great.",
    "The room was warm.",
    "Not a good book.",
]


@pytest.fixture(scope="session")
def sentences():
    return SENTENCES


@pytest.fixture(scope="session", params=["llama", "t5"])
def writer(request):
    module, tokenizer = tiny.writer(request.param)
    return {"model": module, "tokenizer": tokenizer}


@pytest.fixture(scope="session")
def writer_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("writer")
    for part in tiny.writer("llama"):
        part.save_pretrained(folder)
    return str(folder)


@pytest.fixture
def log(tmp_path):
    """Twelve rows, each with the same sentences in another order, and its own response."""
    rows = [
        {
            "context": SENTENCES[turn % 5 :] + SENTENCES[: turn % 5] + [f"The {word} was bad."],
            "question": f"was the {word} cold",
            "response": f"the {word} was warm" if turn % 2 else f"a {word} ! a great film !",
            "answers": [word],
            "evidence": [5],
        }
        for turn, word in enumerate(word for word in tiny.WORDS if len(word) > 3)
    ][:12]
    path = tmp_path / "log.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)
