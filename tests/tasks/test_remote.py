"""The hub and URL sources, against stand-ins on loopback."""

import hashlib
import io
import json
import socket
import tarfile
import threading
import time
import zipfile
from urllib.parse import unquote, urlsplit

import datasets
import huggingface_hub.constants
import pandas as pd
import peft
import pytest
import tiny
import torch
import transformers

from xbench.errors import UsageError
from xbench.models import load_model
from xbench.tasks import Columns, Example, fitting_data, load_task
from xbench.tasks.sources import remote

COMMIT = "ab" * 20
CSV = b"text,label\nfine,1\n"


def sst2_file(texts):
    return pd.DataFrame({"idx": range(len(texts)), "sentence": texts, "label": 1}).to_parquet()


REPOSITORIES = {
    "stanfordnlp/sst2": {
        "data/train-00000-of-00001.parquet": sst2_file([f"text {n}" for n in range(30)]),
        "data/validation-00000-of-00001.parquet": sst2_file(["fine . "]),
    },
    "someone/toy": {"toy.py": b"raise SystemExit"},
    "someone/converted": {
        "first/test/0000.parquet": sst2_file(["one"]),
        "second/test/0000.parquet": sst2_file(["two"]),
    },
}


def hub_answer(url):
    """The few routes of the hub's API that `datasets` uses."""
    path = unquote(urlsplit(url).path)
    repo = next((repo for repo in REPOSITORIES if f"/{repo}" in path), None)
    if repo is None:
        return None, {"X-Error-Code": "RepoNotFound"}
    files = REPOSITORIES[repo]
    route, _, name = path.partition(f"/{repo}")[2].strip("/").partition(f"/{COMMIT}")
    name = name.strip("/")
    if route == "resolve" and name in files:
        return files[name], {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(files[name]).hexdigest()}
    if route in ("tree", "paths-info"):
        folders = {file.rsplit("/", up)[0] for file in files for up in (1, 2)} - files.keys()
        entries = [{"type": "directory", "path": folder, "oid": "0"} for folder in folders]
        entries += [{"type": "file", "path": f, "oid": "0", "size": len(files[f])} for f in files]
        recursive = "recursive=true" in url.lower()
        listed = [
            entry
            for entry in entries
            if entry["path"].rpartition("/")[0] == name
            or (recursive and entry["path"].startswith(f"{name}/".lstrip("/")))
        ]
        return json.dumps(listed).encode() if listed else (None, {"X-Error-Code": "EntryNotFound"})
    if route == "" or route.startswith("revision"):
        siblings = [{"rfilename": file} for file in files]
        return json.dumps({"id": repo, "sha": COMMIT, "siblings": siblings}).encode()
    return None, {"X-Error-Code": "EntryNotFound"}


@pytest.fixture
def point_hub_at(monkeypatch, tmp_path):
    """Both libraries read their environment on import, so their settings are replaced instead."""

    def point(url):
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        for module, name, value in [
            (huggingface_hub.constants, "ENDPOINT", url),
            (transformers.utils.hub, "_hf_api", None),
            (huggingface_hub.hf_api.api, "endpoint", url),
            (huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template),
            (huggingface_hub.constants, "HF_HUB_OFFLINE", False),
            (huggingface_hub.constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True),
            (huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", True),
            (huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub")),
            (datasets.config, "HF_ENDPOINT", url),
            (datasets.config, "HF_HUB_OFFLINE", False),
            (datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False),
            (datasets.config, "USE_PARQUET_EXPORT", False),
            (datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets"),
            (datasets.config, "DOWNLOADED_DATASETS_PATH", tmp_path / "downloads"),
        ]:
            monkeypatch.setattr(module, name, value)
        lookup = socket.getaddrinfo

        def loopback_only(host, *args, **kwargs):
            assert host == "127.0.0.1", f"the test tried to reach {host}"
            return lookup(host, *args, **kwargs)

        monkeypatch.setattr(socket, "getaddrinfo", loopback_only)

    return point


@pytest.fixture
def hub(serve, point_hub_at):
    point_hub_at(serve(hub_answer))


def test_a_bundled_task_is_the_same_from_the_hub_and_the_data_folder(hub, write, tmp_path):
    task = load_task("sst2")
    assert task.examples == (Example("0", "fine . ", label="positive"),)
    assert COMMIT in task.notes[0]
    assert len(fitting_data(task).train) == 27
    assert "Used another source" in load_task("sst2", data_dir=tmp_path).notes[0]
    write("sst2/validation.parquet", sst2_file(["fine . "]))
    assert load_task("sst2", data_dir=tmp_path).key == task.key


def test_offline_the_downloaded_copy_serves_and_says_so(hub, monkeypatch):
    key = load_task("sst2").key
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    task = load_task("sst2")
    assert task.key == key and "Offline" in task.notes[0]


def test_a_hub_id_with_a_configuration_and_a_revision(hub):
    name = "someone/converted:second@refs/convert/parquet"
    task = load_task(name, columns=Columns(text="sentence"))
    assert (task.name, task.split, task.examples[0].text) == (name, "test", "two")


def test_hub_refusals(hub, tmp_path, monkeypatch):
    with pytest.raises(UsageError, match="runs no remote code"):
        load_task("someone/toy")
    with pytest.raises(UsageError, match="no file someone/absent, and the hub did not supply"):
        load_task("someone/absent")
    (tmp_path / "stanfordnlp/sst2").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="would be read in place of"):
        load_task("sst2")


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
def test_without_any_source_it_fails_promptly(point_hub_at, monkeypatch, listening):
    monkeypatch.setattr(remote, "FIRST_ANSWER_SECONDS", 0.5)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listening:
            server.listen()
        point_hub_at(f"http://127.0.0.1:{server.getsockname()[1]}")
        start = time.monotonic()
        with pytest.raises(UsageError, match=r"sst2/validation\.parquet.*--data-dir"):
            load_task("sst2")
        assert time.monotonic() - start < 5


def zipped(name):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(name, CSV)
    return out.getvalue()


def tarred(name):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(CSV)
        archive.addfile(member, io.BytesIO(CSV))
    return out.getvalue()


def url_task(write, url, content, member=None):
    source = {"url": url, "sha256": hashlib.sha256(content).hexdigest(), "member": member}
    return write("task.yaml", json.dumps({"sources": [source]}))


@pytest.mark.parametrize(
    ("name", "content", "member"),
    [
        ("a.csv", CSV, None),
        ("a.zip", zipped("set/all.csv"), "set/{split}.csv"),
        ("a.tar.gz", tarred("set/all.csv"), "set/{split}.csv"),
    ],
    ids=["plain", "zip", "tar"],
)
def test_a_url_is_downloaded_once(serve, write, name, content, member):
    requests = []
    url = serve(lambda path: requests.append(path) or content)
    path = url_task(write, f"{url}/{name}", content, member)
    assert (
        load_task(path).examples == load_task(path).examples == (Example("0", "fine", label="1"),)
    )
    assert requests == [f"/{name}"]


def test_a_changed_download_is_neither_used_nor_kept(serve, write):
    replies = [b"text\nother\n", None, CSV]
    path = url_task(write, serve(lambda _: replies.pop(0)) + "/a.csv", CSV)
    with pytest.raises(UsageError, match="SHA-256"):
        load_task(path)
    with pytest.raises(UsageError, match=r"could not be downloaded.*404"):
        load_task(path)
    assert load_task(path).examples[0].text == "fine"


def test_an_archive_cannot_write_outside_its_folder(serve, write, tmp_path):
    content = tarred("../../escaped.csv")
    with pytest.raises(UsageError, match="Cannot unpack"):
        load_task(url_task(write, serve(lambda _: content) + "/a.tgz", content, "a.csv"))
    assert not list(tmp_path.rglob("escaped.csv"))


def test_earlier_downloads_are_found_offline(write):
    sha256 = hashlib.sha256(CSV).hexdigest()
    write(f"cache/downloads/{sha256}-a.csv/a.csv", CSV)
    write(f"cache/downloads/{sha256}-unpacked/set/all.csv", CSV)
    for name, member in [("a.csv", None), ("a.zip", "set/all.csv")]:
        task = load_task(url_task(write, f"http://127.0.0.1/{name}", CSV, member))
        assert task.examples[0].text == "fine"


def test_a_slow_hub_leaves_the_downloaded_copy_to_serve(serve, point_hub_at, monkeypatch):
    slow = threading.Event()
    point_hub_at(serve(lambda url: time.sleep(0.5 * slow.is_set()) or hub_answer(url)))
    key = load_task("sst2").key
    slow.set()
    monkeypatch.setattr(remote, "FIRST_ANSWER_SECONDS", 0.1)
    task = load_task("sst2")
    assert task.key == key and "downloaded last" in task.notes[0]
    assert not datasets.config.HF_HUB_OFFLINE


@pytest.fixture
def model_hub(serve, point_hub_at, tmp_path):
    """Serves each folder under `models` as owner/<folder>, and lists what was asked for."""
    asked = []

    def answer(url):
        asked.append(path := unquote(urlsplit(url).path))
        name, _, route = path.partition("/owner/")[2].partition("/")
        own = {file.name: file for file in (tmp_path / "models" / name).glob("*")}
        if route.startswith("resolve/") and (file := own.get(route.rpartition("/")[2])):
            content = file.read_bytes()
            return content, {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(content).hexdigest()}
        if route.startswith("tree/") and route.count("/") == 1:
            entries = [{"type": "file", "path": one, "oid": "0", "size": 1} for one in own]
            return json.dumps(entries).encode()
        if route == "" or route.startswith("revision"):
            siblings = [{"rfilename": one} for one in own]
            return json.dumps({"id": name, "sha": COMMIT, "siblings": siblings}).encode()
        return None, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT}

    point_hub_at(serve(answer))
    return asked


def test_a_pickled_hub_model_starts_no_conversion(model_hub, tmp_path):
    tiny.save(folder := tmp_path / "models/old")
    (folder / "model.safetensors").unlink()
    torch.save(tiny.module().state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(UsageError, match="--allow-pickle"):
        load_model("owner/old")
    assert not any(path.endswith(".bin") for path in model_hub)
    loaded = load_model("owner/old@v1", allow_pickle=True).module
    assert torch.equal(loaded.classifier.weight, tiny.module().classifier.weight)
    assert any("/resolve/v1/" in path for path in model_hub)
    assert not any(word in path for path in model_hub for word in ("discussions", "commits"))


def test_a_hub_adapter_is_the_same_on_every_load(model_hub, tmp_path):
    base = tiny.save(tmp_path / "base", labels="ab")
    module = transformers.AutoModelForSequenceClassification.from_pretrained(base)
    tuned = peft.get_peft_model(module, peft.LoraConfig("SEQ_CLS", r=2))
    for part in (tuned, tiny.module().config, tiny.tokenizer()):
        part.save_pretrained(tmp_path / "models/tuned")
    first, second = load_model("owner/tuned"), load_model("owner/tuned")
    assert first.target.classes == second.target.classes == ("negative", "positive")
    assert first.key == second.key
