"""Whole MXNet programs: ImageRecordIter, the NumPy interface, and the dist_sync kvstore."""

import json
import socket
from contextlib import ExitStack

import numpy as np
import pytest

from ..support import (
    numbered_image,
    run_script,
    start_script,
    write_images,
)

gluon = pytest.importorskip("gluon_records.gluon", reason="needs MXNet", exc_type=ImportError)
NORMALISE = {
    "mean_r": 123.68,
    "mean_g": 116.78,
    "mean_b": 103.94,
    "std_r": 58.4,
    "std_g": 57.1,
    "std_b": 57.4,
}


def test_module_fit_learns_from_it(mx, tmp_path):
    path = write_images(
        tmp_path / "a.rec", [numbered_image(15 * (n % 2)) for n in range(50)], [0, 1] * 25
    )
    batches = gluon.ImageRecordIter(
        path_imgrec=path,
        batch_size=8,
        data_shape=(3, 32, 32),
        pad=2,
        rand_crop=True,
        shuffle=True,
        **NORMALISE,
    )
    colours = mx.sym.Pooling(mx.sym.var("data"), global_pool=True, pool_type="avg")
    module = mx.mod.Module(
        mx.sym.SoftmaxOutput(mx.sym.FullyConnected(colours, num_hidden=2), name="softmax")
    )
    module.fit(batches, num_epoch=5, optimizer_params={"learning_rate": 0.5})
    assert module.score(batches, "acc") == [("accuracy", 1.0)]
    assert module.predict(batches).shape == (50, 2)


def test_the_adapter_after_set_np(tmp_path, rec):
    source = """
        import sys
        from gluon_records import transforms as T
        from gluon_records.gluon import DataLoader, ImageRecordDataset, batched
        from tests.support import checked_labels
        import mxnet as mx
        mx.npx.set_np()

        def check(image):
            assert type(image) is mx.np.ndarray
            return mx.np.flip(image, 1)

        if __name__ == "__main__":
            net = mx.gluon.nn.Dense(2)
            net.initialize()
            plain = ImageRecordDataset(sys.argv[1]).transform_first(T.ToTensor())
            steps = T.Compose([check, mx.gluon.data.vision.transforms.ToTensor(), T.CenterCrop(30)])
            own = ImageRecordDataset(sys.argv[1]).transform_first(steps)
            for loader in [
                DataLoader(plain, 50),
                DataLoader(own, 50, num_workers=0, seed=0),
                DataLoader(own, 50),
                DataLoader(own, 50, thread_pool=True),
                mx.gluon.data.DataLoader(plain, 50, num_workers=1),
                mx.gluon.data.DataLoader(**batched(plain, 50), num_workers=1),
            ]:
                batches = list(loader)
                assert {type(array) for batch in batches for array in batch} == {mx.np.ndarray}
                print(checked_labels(batches) == list(range(100)))
            print(net(next(iter(DataLoader(plain, 50)))[0]).shape == (50, 2))
    """
    assert run_script(tmp_path, source, rec)[0].split() == ["True"] * 7


DIST_SYNC = """
    import json, os, sys
    os.environ.update(
        DMLC_ROLE=sys.argv[1], DMLC_PS_ROOT_PORT=sys.argv[2], DMLC_NUM_WORKER="2",
        DMLC_NUM_SERVER="1", DMLC_PS_ROOT_URI="127.0.0.1", DMLC_NODE_HOST="127.0.0.1",
        DMLC_INTERFACE="lo", OMP_NUM_THREADS="1",
    )
    from gluon_records import transforms as T
    from gluon_records.gluon import DataLoader, ImageRecordDataset  # the other roles stay in here
    import mxnet as mx

    kv = mx.kv.create("dist_sync")
    dataset = ImageRecordDataset(sys.argv[3]).take(45).transform_first(T.ToTensor())
    loader = DataLoader(dataset, 8, shuffle=True, shard=(kv.rank, kv.num_workers))
    net = mx.gluon.nn.Dense(100, in_units=3 * 32 * 32)
    net.initialize(mx.init.Zero())
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", kvstore=kv, update_on_kvstore=False)
    # This makes the Trainer fetch its initial weights now. Left to the first step, that fetch can
    # be overtaken by the step's own push, and MXNet then starts a worker from the gradients.
    trainer.save_states(os.devnull)
    mx.nd.waitall()
    seen = []
    for epoch in range(2):
        for batch in loader:
            with mx.autograd.record():
                loss = mx.gluon.loss.SoftmaxCrossEntropyLoss()(net(batch[0]), batch[1])
            loss.backward()
            trainer.step(8)
            seen += batch.indices[: len(batch.indices) - batch.pad].tolist()
    print(json.dumps([seen, net.bias.data().asnumpy().tolist(), loader.state_dict()]))
"""


def test_two_workers_train_under_dist_sync(tmp_path, rec):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with ExitStack() as stack:
        processes = []
        for number, role in enumerate(["scheduler", "server", "worker", "worker"]):
            (tmp_path / str(number)).mkdir()
            processes.append(
                stack.enter_context(
                    start_script(tmp_path / str(number), DIST_SYNC, role, port, rec)
                )
            )
            stack.callback(processes[-1].kill)
        outputs = [worker.communicate(timeout=120) for worker in processes[2:]]
    assert all(out for out, _ in outputs), outputs
    first, second = (json.loads(out) for out, _ in outputs)
    assert sorted(first[0] + second[0]) == sorted([*range(45)] * 2)
    assert first[1:] == second[1:] and np.abs(first[1]).sum() > 0
