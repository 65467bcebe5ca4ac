"""The source on WebDataset's tar shards."""
