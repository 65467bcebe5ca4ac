"""From encoded bytes to pixels: the plan, and its native and OpenCV executors."""
