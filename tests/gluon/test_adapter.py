import inspect
import pickle

import numpy as np
import pytest

import gluon_records
from gluon_records import transforms as T

from ..support import checked_labels, numbered_rec, run_script, same_batches

gluon = pytest.importorskip("gluon_records.gluon", reason="needs MXNet", exc_type=ImportError)
AUGMENT = T.Compose([T.RandomResizedCrop(64), T.RandomFlipLeftRight(), T.ToTensor()])
LARGE = T.Compose([T.Resize(128), T.ToTensor()])


@pytest.mark.parametrize("thread_pool", [False, True])
def test_the_stock_loaders_workers_give_every_record_its_own_pixels(mx, tmp_path, thread_pool):
    """The set-up of MXNet's issue 9974."""
    dataset = gluon.ImageRecordDataset(str(numbered_rec(tmp_path / "a.rec", 1500)))
    loader = mx.gluon.data.DataLoader(
        dataset, batch_size=64, num_workers=2, thread_pool=thread_pool
    )
    for _ in range(2):
        assert checked_labels(loader) == list(range(1500))


def test_the_stock_loader_under_every_start_method(mx, rec, start_method):
    dataset = gluon.ImageRecordDataset(rec).transform_first(T.ToTensor())
    for arguments in ({"dataset": dataset, "batch_size": 32}, gluon.batched(dataset, 32)):
        assert checked_labels(mx.gluon.data.DataLoader(**arguments, num_workers=1)) == [*range(100)]


@pytest.mark.parametrize("whole_batches", [False, True])
@pytest.mark.parametrize("thread_pool", [False, True])
def test_random_steps_differ_between_stock_workers_and_epochs(mx, rec, whole_batches, thread_pool):
    steps = T.Compose([T.RandomResizedCrop(32, (0.6, 1)), T.RandomCrop(90)])
    dataset = gluon.ImageRecordDataset(rec).sample([0] * 48).transform_first(steps)
    arguments = (
        gluon.batched(dataset, 4) if whole_batches else {"dataset": dataset, "batch_size": 4}
    )
    loader = mx.gluon.data.DataLoader(**arguments, num_workers=3, thread_pool=thread_pool)
    images = [image.tobytes() for _ in range(2) for data, _ in loader for image in data.asnumpy()]
    assert len(images) == 96 and len(set(images)) >= 95


@pytest.mark.parametrize("workers", [0, 2])
def test_batched_gives_our_loaders_batches(mx, rec, workers):
    dataset = gluon.ImageRecordDataset(rec).transform_first(AUGMENT)
    options = {"shuffle": True, "last_batch": "pad", "seed": 3}
    stock = mx.gluon.data.DataLoader(**gluon.batched(dataset, 16, **options), num_workers=workers)
    ours = gluon.DataLoader(dataset, 16, **options)
    assert len(stock) == 7 and same_batches(stock, ours) and same_batches(stock, ours)
    assert [batch.pad for batch in stock] == [0] * 6 + [12]


def test_our_classes_take_gluons_arguments_in_gluons_order(mx, rec):
    data = mx.gluon.data
    pairs = [
        (gluon.DataLoader, data.DataLoader),
        (gluon.ImageRecordDataset, data.vision.ImageRecordDataset),
    ]
    pairs += [
        (getattr(T, n), getattr(data.vision.transforms, n))
        for n in T.__all__
        if hasattr(data.vision.transforms, n)
    ]
    assert len(pairs) == 21
    for ours, theirs in pairs:
        names = [
            name
            for name in inspect.signature(theirs).parameters
            if name not in ("prefix", "params")
        ]
        assert list(inspect.signature(ours).parameters)[: len(names)] == names
    dataset = gluon.ImageRecordDataset(rec)
    view = pickle.loads(pickle.dumps(dataset.take(5).transform_first(T.ToTensor())))
    assert isinstance(dataset, data.Dataset) and isinstance(view, data.Dataset)
    assert isinstance(view[0][0], mx.nd.NDArray)
    assert same_batches(dataset, data.vision.ImageRecordDataset(str(rec)))


@pytest.mark.parametrize("pool", [{"num_workers": 0}, {}, {"thread_pool": False}], ids=str)
def test_batches_are_ndarrays_that_a_hybridized_net_trains_on(mx, rec, executor, pool):
    net = mx.gluon.nn.HybridSequential()
    net.add(mx.gluon.nn.Conv2D(8, 3), mx.gluon.nn.GlobalAvgPool2D(), mx.gluon.nn.Dense(100))
    net.initialize()
    net.hybridize(static_alloc=True)
    dataset = gluon.ImageRecordDataset(rec).transform_first(AUGMENT)
    batches = list(gluon.DataLoader(dataset, 25, seed=0, **pool))
    for data, label in batches:
        assert (data.context, label.context, label.dtype) == (mx.cpu(0), mx.cpu(0), np.float32)
        with mx.autograd.record():
            loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()(net(data), label)
        loss.backward()
        assert np.array_equal(net(data).asnumpy(), net(mx.nd.array(data.asnumpy())).asnumpy())
    assert net[0].weight.grad().abs().sum() > 0
    assert same_batches(batches, gluon_records.DataLoader(dataset, 25, seed=0))


def test_mxnet_uses_the_decoded_memory_itself_and_gives_it_back(mx):
    import weakref

    array = np.zeros((64, 64), np.float32)
    alive, lent = weakref.ref(array), gluon.framework._FRAMEWORK.wrap(array)
    array[3, 5] = 7
    row = lent[3]
    del array, lent
    mx.nd.waitall()
    gluon.framework._FRAMEWORK.reclaim()
    assert alive() is not None and row.asnumpy()[5] == 7
    del row
    mx.nd.waitall()
    gluon.framework._FRAMEWORK.reclaim()
    assert alive() is None


def test_memory_is_not_reused_under_slices_or_pending_operations(mx, rec):
    loader = gluon.DataLoader(gluon.ImageRecordDataset(rec).transform_first(LARGE), 4, True)
    slices = [(data[1:2], label[1:2]) for data, label in loader]
    heavy, late = mx.nd.ones((400, 400)), []
    for data, label in loader:
        # The engine will read the batch only after this product, long after we have dropped it.
        heavy = mx.nd.dot(heavy, heavy) / 400
        late.append((mx.nd.broadcast_mul(data, heavy[0, 0].round()), label))
    assert len(checked_labels(slices)) == 25 and len(checked_labels(late)) == 100


def test_a_fork_and_an_exit_with_operations_pending(tmp_path, rec):
    source = """
        import os, sys
        from gluon_records import transforms as T
        from gluon_records.gluon import DataLoader, ImageRecordDataset
        import mxnet as mx
        loader = DataLoader(ImageRecordDataset(sys.argv[1]).transform(T.ToTensor()), 20)
        for forks in (True, True, False):
            heavy = mx.nd.ones((700, 700))
            for data, _ in loader:
                heavy = mx.nd.broadcast_add(mx.nd.dot(heavy, heavy), data.sum())
            del data
            if forks and os.fork() == 0:
                os._exit(0)
        print("done")
    """
    assert run_script(tmp_path, source, rec)[0] == "done\n"


@pytest.mark.parametrize("pool", [{"num_workers": 0}, {}, {"thread_pool": True}], ids=str)
def test_gluons_transforms_and_ndarray_code_are_valid_steps(mx, rec, pool, forking):
    theirs = mx.gluon.data.vision.transforms
    steps = [
        T.Resize(40),
        theirs.CenterCrop(36),
        lambda x: x.flip(1),
        theirs.ToTensor(),
        T.CenterCrop(34),
    ]
    dataset = gluon.ImageRecordDataset(rec).transform_first(T.Compose(steps))
    assert dataset[0][0].shape == (3, 34, 34)
    assert checked_labels(gluon.DataLoader(dataset, 16, **pool)) == list(range(100))


def test_gluons_compose_samplers_datasets_and_batchify_work_with_ours(mx, rec):
    data = mx.gluon.data
    steps = data.vision.transforms.Compose([T.Resize(40), data.vision.transforms.ToTensor()])
    loader = gluon.DataLoader(
        gluon.ImageRecordDataset(rec).transform_first(steps),
        batch_sampler=data.BatchSampler(data.RandomSampler(100), 32),
        batchify_fn=data.dataloader.default_mp_batchify_fn,
        pin_memory=True,
    )
    assert sorted(checked_labels(loader)) == list(range(100))
    assert next(iter(loader))[0].context == mx.cpu_pinned(0)
    arrays = data.ArrayDataset(mx.nd.arange(12).reshape(6, 2), np.arange(6))
    assert same_batches(gluon.DataLoader(arrays, 4, num_workers=2), data.DataLoader(arrays, 4))


def test_gluons_random_transforms_follow_the_seed_at_any_worker_count(mx, rec):
    jitter = mx.gluon.data.vision.transforms.RandomBrightness(0.9)
    dataset = gluon.ImageRecordDataset(rec).sample([0] * 16).transform_first(T.ToTensor("HWC"))
    runs = [
        list(gluon.DataLoader(dataset.transform_first(jitter), 4, seed=0, num_workers=workers))
        for workers in (0, 1, 3)
    ]
    assert same_batches(runs[0], runs[1]) and same_batches(runs[0], runs[2])
    assert len({image.tobytes() for data, _ in runs[1] for image in data.asnumpy()}) == 16


@pytest.mark.parametrize(
    "dtype", ["uint8", "int8", "uint16", "int64", "float16", "float64", "bool"]
)
def test_every_type_reaches_mxnet_with_its_values(dtype):
    values = np.arange(6).reshape(3, 2).astype(dtype)
    (batch,) = gluon.DataLoader(values, 3)
    assert np.array_equal(batch.asnumpy(), values)


def test_the_users_mxnet_seed_still_decides_what_the_loop_draws(mx):
    def draws(seed):
        mx.random.seed(seed)
        loader = gluon.DataLoader([(0,)] * 3, 1, seed=0)
        return [mx.nd.random.uniform().asscalar() for _ in loader]

    assert draws(1) == draws(1) and len({*draws(1), *draws(2)}) == 6


@pytest.mark.filterwarnings("ignore")
def test_gluons_estimator_takes_our_loader(mx, rec):
    from mxnet.gluon.contrib.estimator import Estimator

    net = mx.gluon.nn.Dense(100)
    net.initialize()
    loader = gluon.DataLoader(gluon.ImageRecordDataset(rec).transform_first(AUGMENT), 25)
    loader.refresh()
    Estimator(net, mx.gluon.loss.SoftmaxCrossEntropyLoss()).fit(loader, epochs=2)
    assert loader.epoch == 2 and net.bias.data().abs().sum() > 0
