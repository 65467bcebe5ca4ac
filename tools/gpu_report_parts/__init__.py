"""The parts of gpu_report.py. `contents`, `part` and `runner` need only the standard library."""
