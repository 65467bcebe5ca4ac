"""Pictures of samples, for `dataset.show` and for the command of that name."""
