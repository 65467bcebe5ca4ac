"""Dicts with captions, in PyTorch's own loader and in the trainers, with a real tokenizer."""

import numpy as np
import pytest

from gluon_records import transforms as T

from ..datasets.captioned import COUNT, captioned_rec, checked_numbers, fields_of
from ..fields.painted import pack_painted
from .test_adapter import ours, stock, torch
from .test_imitated_cuda import calls  # noqa: F401

KEYS = {"pixels": "image", "labels": "label", "text": "caption"}
OTHERS = {name: name for name in fields_of(0) if name != "caption"}


@pytest.fixture(name="ours")
def the_module():
    return ours


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return captioned_rec(tmp_path_factory.mktemp("captioned") / "a.rec")


@pytest.fixture
def dataset(path):
    return ours.ImageRecordDataset(path, label="class").transform(T.ToTensor())


@pytest.fixture(scope="module")
def tokenizer():
    """Each number is its own token, after those for padding and for unknown words."""
    transformers, tokenizers = map(pytest.importorskip, ("transformers", "tokenizers"))
    words = ["[PAD]", "[UNK]", *(f"{number:03}" for number in range(COUNT))]
    model = tokenizers.models.WordLevel({word: at for at, word in enumerate(words)}, "[UNK]")
    inner = tokenizers.Tokenizer(model)
    inner.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=inner, pad_token="[PAD]")


def tokenizing(tokenizer, length=4):
    def tokenize(batch):
        options = {"padding": "max_length", "truncation": True, "max_length": length}
        encoding = tokenizer(batch["text"], return_tensors="pt", **options)
        encoding.update(pixels=batch["pixels"], labels=batch["labels"])
        return encoding

    return tokenize


def numbers_of(batch):
    assert (batch["input_ids"][:, 2] - 2).tolist() == batch["labels"].tolist()
    return batch["labels"].tolist()


def described(batch):
    return [
        (key, value.dtype, value.tolist()) if torch.is_tensor(value) else (key, value)
        for key, value in batch.items()
    ]


@pytest.mark.parametrize("function", [None, dict])
@pytest.mark.parametrize("workers", [0, 1])
def test_the_stock_loader_gives_our_batches(dataset, function, workers, forking):
    view = dataset.as_dict(**KEYS, **OTHERS)
    view = view.transform(function) if function else view
    batches = list(ours.DataLoader(view, 5, num_workers=0))
    assert checked_numbers(batches) == list(range(COUNT))
    assert batches[2]["captions"] == [fields_of(number)["captions"] for number in range(10, 15)]
    assert [batches[0][key].dtype for key in ("count", "score")] == [torch.int64, torch.float64]
    theirs = stock.DataLoader(view, 5, num_workers=workers)
    assert list(map(described, theirs)) == list(map(described, batches))
    collate = ours.DataLoader(view, 5).collate_fn
    assert described(collate([view[index] for index in range(5)])) == described(batches[0])


def test_the_stock_loader_lists_objects(tmp_path):
    objects = ours.ImageRecordDataset(pack_painted(tmp_path), label="objects")
    view = objects.transform(T.ToTensor()).as_dict(pixels="image", labels="label")
    (batch,) = stock.DataLoader(view, 8)
    assert [len(target["boxes"]) for target in batch["labels"]] == [3] * 7 + [0]


def test_a_concatenation_has_types_that_suit_all_its_parts(dataset, tmp_path):
    other = ours.ImageRecordDataset(captioned_rec(tmp_path / "b.rec", 30, 6), label="class")
    whole = dataset.take(6).as_dict(**KEYS, score="score", rare="rare")
    other = other.transform(T.ToTensor()).as_dict(**KEYS, score="score", rare="meta")
    for parts in ([whole, other], [whole, other.transform(dict)]):
        both = stock.Subset(stock.ConcatDataset(parts), range(1, 12))
        batches = list(ours.DataLoader(both, 2, thread_pool=True))
        assert checked_numbers(batches) == [*range(1, 6), *range(30, 36)]
        assert {batch["score"].dtype for batch in batches} == {torch.float64}
        assert batches[0]["rare"] == [1, 2] and batches[2]["rare"] == [5, {"id": 30}]


def test_the_users_own_wrapper(dataset):
    view = dataset.as_dict(**KEYS, captions="captions")
    batch = next(iter(ours.DataLoader([view[11], view[12]], 2)))
    assert batch["captions"] == [fields_of(number)["captions"] for number in (11, 12)]


def test_two_loaders_share_a_tokenizer(dataset, tokenizer):
    view = dataset.sample(np.arange(480) % COUNT).as_dict(**KEYS)
    loaders = [
        ours.DataLoader(view, 8, num_workers=2, batch_transform=tokenizing(tokenizer, length))
        for length in (4, 64)
    ]
    for short, long in zip(*loaders):
        assert (short["input_ids"].shape[1], long["input_ids"].shape[1]) == (4, 64)
        assert numbers_of(short) == (short.indices % COUNT).tolist() == numbers_of(long)
        assert short.tokens(0)[3] == "[PAD]"


def test_it_runs_before_pinning_and_numpy_arrays_stay(dataset, calls):  # noqa: F811
    def change(batch):
        assert not hasattr(batch["pixels"], "pinned")
        return batch["pixels"] * 1, np.zeros(2)

    options = {"num_workers": 2, "pin_memory": True, "device": "cuda"}
    for images, zeros in ours.DataLoader(
        dataset.as_dict(**KEYS), 8, batch_transform=change, **options
    ):
        assert images.pinned and type(zeros) is np.ndarray


def test_decoding_on_a_device(path, calls):  # noqa: F811
    view = ours.ImageRecordDataset(path, decode="device").as_dict(text="caption", pixels="image")
    loader = ours.DataLoader(
        view, 8, device="cuda", batch_transform=lambda batch: {**batch, "a": 1}
    )
    batches = list(loader)
    assert checked_numbers(batches) == list(range(COUNT)) and batches[0]["a"] == 1
    assert [call[0] for call in calls].count("decode") == 3


def loader_for_trainers(dataset, tokenizer, tokenizes):
    transform = tokenizing(tokenizer) if tokenizes else None
    options = {"last_batch": "pad", "num_workers": 1, "batch_transform": transform}
    return ours.DataLoader(dataset.as_dict(**KEYS), 10, **options)


def check_epoch(batches, tokenizes):
    if tokenizes:
        numbers = [number for batch in batches for number in numbers_of(batch)]
    else:
        numbers = checked_numbers(batches)
    assert numbers == [*range(COUNT), *range(6)]
    assert numbers == [index for batch in batches for index in batch.indices]
    assert [batch.pad for batch in batches] == [0, 0, 6]


@pytest.mark.parametrize("tokenizes", [False, True])
def test_accelerate(dataset, tokenizer, tokenizes):
    accelerator = pytest.importorskip("accelerate").Accelerator(cpu=True)
    batches = list(accelerator.prepare(loader_for_trainers(dataset, tokenizer, tokenizes)))
    check_epoch(batches, tokenizes)
    assert not tokenizes or batches[0].tokens(1)[2] == "001"


@pytest.mark.filterwarnings("ignore:::lightning")
@pytest.mark.parametrize("tokenizes", [False, True])
def test_lightning(dataset, tokenizer, tokenizes):
    lightning, batches = pytest.importorskip("lightning"), []

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def training_step(self, batch):
            batches.append(batch)
            return self.weight.sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    trainer = lightning.Trainer(
        accelerator="cpu", max_epochs=1, precision="64-true", barebones=True
    )
    trainer.fit(Module(), loader_for_trainers(dataset, tokenizer, tokenizes))
    check_epoch(batches, tokenizes)
    assert batches[0]["pixels"].dtype == torch.float64


@pytest.mark.parametrize("has_our_loader", [False, True])
def test_hugging_faces_trainer(dataset, tokenizer, tmp_path, has_our_loader):
    transformers, seen = pytest.importorskip("transformers"), []

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def forward(self, pixels, labels, input_ids=None, **others):
            assert pixels.shape[1:] == (3, 32, 32) and (input_ids is not None) == has_our_loader
            seen.extend(labels.tolist())
            return {"loss": self.weight.sum()}

    class Trainer(transformers.Trainer):
        def get_train_dataloader(self):
            if not has_our_loader:
                return super().get_train_dataloader()
            transform = tokenizing(tokenizer)
            loader = ours.DataLoader(self.train_dataset, 8, True, batch_transform=transform)
            return self.accelerator.prepare(loader)

    quiet = {"report_to": [], "disable_tqdm": True, "use_cpu": True, "save_strategy": "no"}
    arguments = transformers.TrainingArguments(tmp_path, num_train_epochs=1, **quiet)
    Trainer(Model(), arguments, train_dataset=dataset.as_dict(**KEYS)).train()
    assert sorted(seen) == list(range(COUNT))


def test_torchvisions_steps_after_it_get_the_image(path):
    v2 = pytest.importorskip("torchvision.transforms.v2")
    view = ours.ImageRecordDataset(path).as_dict(**KEYS)
    fused = v2.Compose([v2.Resize(8), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])
    loader = ours.DataLoader(view.transform(fused), 5, num_workers=1)
    assert checked_numbers(loader) == list(range(COUNT)) and loader.stats().unfused == ()
    sample = view.transform(v2.ElasticTransform()).transform(v2.PILToTensor())[2]
    assert sample["pixels"].shape == (3, 32, 32) and sample["text"] == fields_of(2)["caption"]
    assert view.transform(lambda sample: sample["pixels"].mode)[0] == "RGB"


def test_a_tokenizers_result_is_pinned_and_stays_whole(dataset, tokenizer, calls):  # noqa: F811
    options = {"num_workers": 1, "pin_memory": True, "batch_transform": tokenizing(tokenizer)}
    batch = next(iter(ours.DataLoader(dataset.as_dict(**KEYS), 8, **options)))
    assert batch["input_ids"].pinned and batch["pixels"].pinned
    assert batch.tokens(1)[2] == "001" and batch.indices.tolist() == list(range(8))
