"""The tar shards of WebDataset."""
