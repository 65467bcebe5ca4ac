"""The Parquet files of Hugging Face and of img2dataset."""
