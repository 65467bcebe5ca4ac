"""The tests that cannot run on Windows, and why."""

import sys
from fnmatch import fnmatchcase

import pytest

# Patterns of test ids, from the tests folder on.
NEEDS_POSIX = {
    "fork": [
        "base/test_forking.py",
        "loading/executors/test_hangs.py",
        "convert/writing/test_faults.py::test_a_kill_",
        "*::test_a_forked_child_cannot_use_or_disturb_the_writer",
        "*::test_forks_while_other_threads_read",
        "*::test_replacements_stay_within_the_users_sampler",
        "*::test_a_lambda_works_under_fork",
        "*::test_a_step_that_a_forkserver",
        "*::test_a_loader_in_use_works_on_both_sides_of_a_fork",
    ],
    "signals": [
        "loading/executors/test_ctrl_c.py",
        "*::test_a_killed_run_leaves_the_old_output",
        "*::test_a_stopped_process_that_holds",
        "*::test_a_killed_worker_is_reported",
        "*::test_a_worker_killed_between_batches",
        "*::test_ctrl_c_ends_the_program",
        "*::test_no_worker_outlives_a_killed_parent",
    ],
    "setrlimit": [
        "cli/test_whole_files.py",
        "loading/executors/test_limits.py",
        "*::test_a_full_disk_leaves_the_old_output",
        "*::test_a_disk_that_stays_full",
        "*::test_a_file_that_ran_out_of_room",
        "*::test_two_loaders_of_many_files",
    ],
    "/proc or /dev": [
        "*::test_a_full_disk_is_an_error_at_the_write",
        "*::test_spawned_processes_map_the_very_same_index",
        "*::test_large_batches_use_no_dev_shm",
        "*::test_many_rounds_leak_nothing",
        "*::test_workers_manage_without",
    ],
    "control characters in file names": [
        "convert/test_im2rec.py::test_mistakes_are_errors",
        "*::test_pack_keeps_each_records_file",
        "*::test_every_unreadable_image_is_listed",
    ],
    "file names that are not Unicode": ["*::test_im2rec_packs_its_own_list_of_names_that_are_not"],
    "deletion without a rename before it": [
        "*::test_a_kill_while_publishing_never_pairs_new_with_old?0",
    ],
    "sure way to delete the folder of an open file": ["*::test_mutated_records_give_an_error"],
    "symbolic links without a privilege": ["*::test_a_linked_file_is_refused"],
    "FIFOs": ["records/test_pipes.py"],
    "LD_PRELOAD": ["convert/test_short_reads.py", "storage/test_faulty_reads.py"],
    "pseudo-terminals": ["*::test_long_work_shows_progress_on_a_terminal"],
    "Slurm or cgroups": ["base/test_launchers.py"],
}


def reason_to_skip(item):
    parameters = getattr(getattr(item, "callspec", None), "params", {})
    methods = {str(parameters.get(name)) for name in ("start_method", "method")}
    if "forking" in item.fixturenames or methods & {"fork", "forkserver"}:
        return "fork"
    name = item.nodeid.removeprefix("tests/")
    for reason, patterns in NEEDS_POSIX.items():
        if any(fnmatchcase(name, f"{pattern}*") for pattern in patterns):
            return reason
    return None


def mark(item):
    if sys.platform == "win32" and (reason := reason_to_skip(item)):
        item.add_marker(pytest.mark.skip(reason=f"Windows has no {reason}"))
