"""RecordWriter: from Python objects to a dataset."""
