"""WebDataset's tar shards: their headers, their samples and their index. No pixels."""
