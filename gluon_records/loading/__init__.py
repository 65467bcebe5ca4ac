"""From a dataset to batches: the order of samples, the pools of workers, and the DataLoader."""
