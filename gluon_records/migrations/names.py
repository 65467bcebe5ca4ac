"""Each name in a release's pickles that is no longer there, and what stands for it today."""

_OLD = "migrations.datasets"
_AUGMENTATIONS = "gluon.record_iter.augmentations"

GONE_MODULES = {
    "datasets.cache": {"ImageCache": "sources.cache"},
    "datasets.cached_batch": {"CachePart": "sources.cached_images"},
    "datasets.classes": {"SeparateClasses": "sources.rec.classes"},
    "datasets.concatenation": {"_Concatenation": f"{_OLD}:OldPipeline", "_Parts": f"{_OLD}:Parts"},
    "datasets.damage_log": {"DamageLog": "sources.damage_log"},
    "datasets.layouts": {"select_images": "sources.rec.layouts"},
    "datasets.pairs": {"PairSource": _OLD},
    "datasets.pipeline": {"Pipeline": f"{_OLD}:OldPipeline", "Stage": f"{_OLD}:OldStage"},
    "datasets.seek_index": {"SeekIndex": "sources.seek_index"},
    "datasets.sources": {
        "ImageSource": f"{_OLD}:ImageRecords",
        "RecordSource": f"{_OLD}:PlainRecords",
        "_Typical": "migrations.hooks:Dropped",
    },
    "datasets.stacking": {"KeptBatches": "engine.stacking"},
    "loading.assembly": {"Assembler": "engine.route:Route"},
    "loading.builder": {"BatchBuilder": "engine.route:Route"},
    "loading.collate": dict.fromkeys(
        ["Batch", "_DictBatch", "_TupleBatch", "_named"], "loading.marks"
    ),
    "loading.record_iter": {
        "_AtLeast": "migrations.for_gluon:BilinearAtLeast",
        "_WhiteBorder": "migrations.for_gluon:WhiteBorder",
    },
    "loading.record_iter.batches": dict.fromkeys(
        ["Batch", "Batches", "_PartSampler"], "gluon.record_iter.batches"
    ),
    "loading.record_iter.files": {"ListedLabels": "gluon.record_iter.files"},
    "loading.record_iter.options": {"Options": "migrations.for_gluon:OldOptions"},
    "records.image_files": {"ImageFiles": "sources.folder:FolderFiles"},
    "records.verification.catalog": {"_reopen": "sources.verification:reopen"},
    "transforms.foreign.record_iter": {
        **dict.fromkeys(["Affine", "Border", "FourChannels", "Mirror"], _AUGMENTATIONS),
        **dict.fromkeys(["SignedLevels", "SquareCrop"], _AUGMENTATIONS),
        "AtLeast": "migrations.for_gluon",
        "RandomHLS": "transforms.foreign.hls",
    },
}

MOVED_OUT = {
    "datasets.folders": {
        "_FolderSource": f"{_OLD}:FolderImages",
        "_Items": "datasets.tracked_list:TrackedList",
    },
    "datasets.verification": {"_FaceSource": f"{_OLD}:Faces"},
    "records.catalog": {"_reopen": f"{_OLD}:reopen_catalog"},
    "transforms.steps": {"RandomApply": "transforms.containers"},
    "transforms.targets": {"_InPlace": f"{_OLD}:InPlace", "_Stay": "transforms.program"},
}
MOVED_OUT_OF_GLUON = {
    "gluon": {
        "_Copier": "gluon.framework",
        "_FRAMEWORK": "gluon.framework",
        "_View": "gluon.datasets",
    }
}
MOVED_OUT_OF_TORCH = {"torch": {"_FRAMEWORK": "torch.framework", "_View": "torch.datasets"}}

# These import a framework, so their migrations wait until the program has imported them.
AFTER_IMPORT = {"gluon": "migrations.for_gluon", "torch": "migrations.for_torch"}
