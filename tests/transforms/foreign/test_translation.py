"""What is translated, and what the other steps get."""

import copy

import numpy as np
import pytest
from PIL import Image, ImageFilter

import gluon_records
from gluon_records import transforms as T

from ...support import encode, run_script, same_batches, write_images
from .support import by_the_library, levels_apart, loaded


def dataset_of(rec, **options):
    from gluon_records.torch import ImageRecordDataset

    return ImageRecordDataset(rec, label="class", **options)


def stats_of(dataset):
    loader = gluon_records.DataLoader(dataset, 6, batchify_fn=list, num_workers=0)
    list(loader)
    return loader.stats()


def blurred(image):
    return image.filter(ImageFilter.GaussianBlur(2))


def test_deits_recipe_is_fused_whole_in_each_kind_of_worker(timm, photos, start_method):
    from gluon_records.torch import DataLoader

    steps = timm.data.create_transform(
        224,
        is_training=True,
        auto_augment="rand-m9-mstd0.5-inc1",
        interpolation="bicubic",
        re_prob=0.25,
        re_mode="pixel",
    )
    dataset = dataset_of(photos[0]).transform_first(steps)
    threads = DataLoader(dataset, 3, seed=0)
    with DataLoader(dataset, 3, seed=0, num_workers=1, thread_pool=False) as processes:
        assert same_batches(threads, processes)
    assert threads.stats().fused == tuple(type(step).__name__ for step in steps.transforms)
    assert dataset[0][0].shape == (3, 224, 224)


def test_an_untranslated_step_gets_a_pillow_image_and_is_named(tv, photos):
    class OwnResize(tv.Resize):
        pass

    reflecting, lanczos = tv.Pad(3, padding_mode="reflect"), tv.Resize(9, Image.Resampling.LANCZOS)
    for step in [blurred, tv.Lambda(blurred), OwnResize(20), reflecting, lanczos, tv.Grayscale()]:
        steps = tv.Compose([tv.CenterCrop(50), step, tv.RandomVerticalFlip(1), tv.ToTensor()])
        ours = loaded(photos[0], steps, fused=False)
        assert all(map(np.array_equal, ours, by_the_library(steps, photos[1])))
        stats = stats_of(dataset_of(photos[0]).transform_first(steps))
        name = getattr(step, "__name__", type(step).__name__)
        assert (stats.fused, stats.unfused[0]) == (("CenterCrop",), f"{name} (not translated)")


def test_an_untranslated_step_may_come_first_or_on_a_tensor(tv, photos):
    class OwnCrop(tv.CenterCrop):
        pass

    for steps in [
        [OwnCrop(30), tv.ToTensor()],
        [tv.RandomApply([tv.CenterCrop(30), blurred], 1), tv.ToTensor()],
        [tv.CenterCrop(50), tv.ToTensor(), tv.Resize(20), lambda x: x.flip(2), tv.CenterCrop(9)],
    ]:
        ours, theirs = loaded(photos[0], tv.Compose(steps), False), tv.Compose(steps)
        assert all(map(np.array_equal, ours, by_the_library(theirs, photos[1])))


def test_a_function_that_wants_a_pillow_image_is_told_how_to_get_one(tv, photos):
    with pytest.raises(AttributeError) as raised:
        dataset_of(photos[0]).transform_first(T.Compose([T.Resize(9), blurred]))[0]
    assert "put torchvision's ToPILImage() first" in str(raised.getrepr(style="native"))
    ours = loaded(photos[0], tv.Compose([tv.ToPILImage(), blurred]), fused=False)
    assert all(map(np.array_equal, ours, by_the_library(blurred, photos[1])))


def test_their_steps_go_with_ours_in_any_arrangement(tv, photos):
    import torch

    crop, flip, tensor = tv.CenterCrop(30), tv.RandomHorizontalFlip(1), tv.ToTensor()
    expected = by_the_library(tv.Compose([crop, flip, tensor]), photos[1])[0]
    plain, ours = dataset_of(photos[0]), T.RandomApply(T.CenterCrop(8), 0)
    for dataset in [
        plain.transform_first(crop).transform_first(flip).take(3).transform_first(tensor),
        plain.transform_first(T.Compose([crop, T.RandomApply(flip, 1), T.ToTensor()])),
        plain.transform_first(tv.Compose([ours, torch.nn.Sequential(crop, flip), tensor])),
        plain.transform_first(tv.Compose([crop, tensor])).transform_first(flip),
        dataset_of(photos[0], transform=tv.Compose([crop, flip, tensor])),
        gluon_records.ImageRecordDataset(photos[0]).transform_first(
            tv.Compose([crop, flip, tensor])
        ),
    ]:
        assert np.array_equal(dataset[0][0], expected) and stats_of(dataset).unfused == ()


def test_each_view_is_translated(tv, photos):
    wide = tv.Compose([tv.Resize((20, 30)), tv.ToTensor()])
    soft = tv.Compose([tv.CenterCrop(25), blurred, tv.ToTensor()])
    for pipelines, fused in [([wide, wide], ("MultiView",)), ([wide, soft], ())]:
        dataset = dataset_of(photos[0]).transform_first(T.MultiView(pipelines))
        assert stats_of(dataset).fused == fused
        for view, steps in zip(dataset[0][0], pipelines):
            assert levels_apart(view.numpy(), steps(photos[1][0]).numpy()).max() < 2.1


def test_translated_steps_move_a_mask_or_refuse_it(tv, photos, tmp_path):
    grey = np.asarray(photos[1][0].convert("L").resize((60, 40)))
    rec = write_images(tmp_path / "a.rec", [encode(grey, ".png")] * 8)
    pairs = gluon_records.PairedRecordDataset(rec, rec, 0)
    nearest = tv.RandomResizedCrop(32, interpolation=tv.InterpolationMode.NEAREST)
    steps = tv.Compose(
        [nearest, tv.RandomAffine(30), tv.RandomCrop(32, 4), tv.RandomVerticalFlip()]
    )
    assert all(np.array_equal(image[..., 0], mask) for image, mask in pairs.transform(steps))
    with pytest.raises(ValueError, match="RandomPerspective would move the image without"):
        pairs.transform(tv.Compose([nearest, tv.RandomPerspective()]))
    for base, arguments in [(tv.RandomHorizontalFlip, ()), (tv.Compose, [[tv.RandomAffine(9)]])]:
        with pytest.raises(ValueError, match="would move the image without"):
            pairs.transform(type("Own", (base,), {})(*arguments))


def test_a_pipeline_gets_a_pillow_image_after_code_that_leaves_the_layout(tv, photos):
    class Relabelled(type(dataset_of(photos[0]))):
        def __getitem__(self, index):
            return super().__getitem__(index)[0], 7

    steps = tv.Compose([tv.RandomHorizontalFlip(1), tv.Resize((9, 12)), tv.ToTensor()])
    plain = dataset_of(photos[0])
    for dataset in [
        Relabelled(photos[0]),
        plain.transform(lambda image, label: (image, label + 1)),
        plain.transform_first(T.RandomApply(T.Resize(9), 0), lazy=False),
    ]:
        assert np.array_equal(dataset.transform_first(steps)[0][0], steps(photos[1][0]))
    for first in (tv.ToPILImage(), tv.ToPILImage("RGB")):
        for dataset in (plain, plain.transform_first(np.asarray), plain.transform_first(copy.copy)):
            image, _ = dataset.transform_first(tv.Compose([first, blurred, steps]))[0]
            assert np.array_equal(image, steps(blurred(photos[1][0])))
    between = [tv.Lambda(blurred), T.RandomApply(T.Resize(9), 0), *steps.transforms]
    image, _ = plain.transform_first(T.Compose([tv.ToPILImage(), *between]))[0]
    assert np.array_equal(image, steps(blurred(photos[1][0])))


def test_their_steps_after_the_views_apply_to_each(v2, photos):
    import torch

    crop, floats = v2.CenterCrop(20), [v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    plain = dataset_of(photos[0])
    for view, after in [
        ([crop, v2.JPEG(50)], floats),
        ([crop], [v2.JPEG(50), *floats]),
        ([crop, T.ToTensor()], [v2.Resize(8)]),
    ]:
        views, after = T.MultiView([view, view]), v2.Compose(after)
        expected = plain.transform_first(T.Compose([*view, after]))[0][0]
        for dataset in [
            plain.transform_first(v2.Compose([views, after])),
            plain.transform_first(views).transform_first(after),
        ]:
            assert [torch.equal(one, expected) for one in dataset[0][0]] == [True, True]
        assert expected.shape[0] == 3 and expected.dtype == torch.float32


def test_what_we_do_not_match_is_left_to_the_library(v2, photos):
    import torch
    from torchvision import tv_tensors

    by_type = v2.ToDtype({tv_tensors.Image: torch.float64, "others": None}, scale=True)
    for steps in ([v2.ToImage(), by_type], [v2.ToTensor(), v2.Pad(2, 0.5)]):
        steps = v2.Compose([v2.CenterCrop(9), *steps])
        ours = loaded(photos[0], steps, fused=False)
        assert np.allclose(ours, by_the_library(steps, photos[1]), atol=1e-6)
    steps = v2.Compose([v2.CenterCrop(9), v2.Grayscale(3), v2.PILToTensor()])
    for flag in (0, -1):
        assert loaded(photos[0], steps, False, flag)[0].shape == (3, 9, 9)


def test_torchvisions_names_of_filters_are_ours_too(tv):
    image = np.random.RandomState(0).randint(0, 256, (20, 30, 3), np.uint8)
    named = T.Resize(9, interpolation=tv.InterpolationMode.BICUBIC)
    assert np.array_equal(named(image), T.Resize(9, interpolation=2)(image))


def test_neither_library_is_imported(tmp_path, rec):
    source = """
        import sys
        from gluon_records.torch import *
        list(DataLoader(ImageRecordDataset(sys.argv[1]).transform_first(lambda x: x), 8))
        print({"timm", "torchvision", "PIL"} & set(sys.modules))
    """
    pytest.importorskip("torch")
    assert run_script(tmp_path, source, rec)[0] == "set()\n"
