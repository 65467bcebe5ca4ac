"""The tests that `make test` leaves to `make test-linux`."""

from fnmatch import fnmatchcase

import pytest

# Patterns of test ids, from the tests folder on. `pytest --durations=40` shows the candidates.
SLOW = [
    "test_tools.py::test_the_benchmark",
    "test_tools.py::test_deits_recipe",
    "test_tools.py::test_torchvisions_detector",
    "transforms/test_beside_ultralytics.py",
    "test_docs.py::test_the_examples_run*guides/detection.md",
    "test_docs.py::test_the_examples_run*guides/captions.md",
    "gluon/test_gluoncv.py::test_*distributed_as",
    "gluon/test_gluoncv.py::test_an_ssd_learns",
    "gluon/test_detection_iterator.py::test_*distributed_as",
    "test_gpu_report.py::test_a_rehearsal",
    "test_gpu_report.py::test_without_",
    "*::test_a_pinning_thread_copies_on_one_core",
    "test_tools.py::test_training_on_the_users_files",
    "test_tools.py::test_a_side_that_leaves_out_a_step",
    "test_docs.py::test_the_examples_run*trainers.md",
    "test_docs.py::test_the_examples_run*distributed.md",
    "*::test_a_loader_finds_ranks_that_lightning_starts_later",
    "*::test_two_processes_learn_under_torchrun",
    "*::test_torch_code_is_a_step_and_follows_our_seed",
    "*::test_the_script_trains_on_the_users_face_file",
    "*::test_the_stock_loaders_workers_follow_torchs_seed*spawn",
    "*::test_workers_are_started_as_pytorchs_are",
    "torch/test_arguments.py::test_persistent_workers",
    "torch/test_worker_start.py",
    "*::test_albumentations_follows_the_seed_at_any_number_of_workers*spawn",
    "*::test_ctrl_c_at_any_line_of_the_pools_start_leaks_nothing",
    "*::test_at_many_seeded_points",
    "*::test_many_rounds_leak_nothing",
    "*::test_nothing_is_lost_or_repeated_when_the_job_changes_size",
    "*::test_every_outcome_is_the_right_samples_or_an_error",
    "*::test_none_of_600_changed_bytes_gives_a_changed_sample",
    "*::test_mutated_records_give_an_error_or_their_own_pixels",
    "*::test_random_recipes_give_the_same_on_each_backend",
    "*::test_worker_processes_get_the_login",
    "*::test_a_server_that_never_answers_is_an_error",
    "*::test_a_checkpoint_of_lightning_has_no_login",
    "*::test_damage_of_any_kind_costs_only_a_new_fetch",
    "*::test_an_archive_that_is_replaced_is_an_error_and_can_be_opened_again",
    "torch/test_huggingface.py",
    "convert/writing/test_faults.py::test_a_kill_at_every_step",
    "convert/writing/test_faults.py::test_a_full_disk_at_every_step",
]
# These train on two ranks, once for all the tests that use them.
SLOW_FIXTURES = {"lightning_ranks", "accelerate_ranks"}

# They need a server that checks logins, has regions or speaks TLS.
NEEDS_CONDA_SERVERS = [
    "storage/test_benchmark.py",
    "*::test_minio_in_another_region",
    "storage/test_file_systems.py::test_a_signed_url",
    "*::test_another_program_finds_a_buckets_keys_in_its_environment",
    "*::test_a_refused_login_is_an_error",
    "*::test_https_with_a_private_certificate",
]


def matches(item, patterns):
    name = item.nodeid.removeprefix("tests/")
    return any(fnmatchcase(name, f"{pattern}*") for pattern in patterns)


def mark(item):
    needs_servers = matches(item, NEEDS_CONDA_SERVERS)
    has_slow_fixture = not SLOW_FIXTURES.isdisjoint(item.fixturenames)
    if needs_servers or has_slow_fixture or matches(item, SLOW):
        item.add_marker(pytest.mark.slow)
    if needs_servers and item.config.option.servers != "conda":
        item.add_marker(pytest.mark.skip(reason="needs MinIO and nginx: add --servers=conda"))
