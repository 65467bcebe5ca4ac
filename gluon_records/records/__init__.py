"""The .rec and .idx formats. This layer knows nothing of pixels."""
