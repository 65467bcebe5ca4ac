"""From encoded bytes to pixels: the plan, and its native and OpenCV executors."""

try:
    # A name, since removing one of two OpenCV packages can leave an empty folder that imports.
    from cv2 import imdecode  # noqa: F401
except ImportError as error:
    raise type(error)(
        f"gluon_records needs OpenCV, which cannot be imported ({error}). Its packages overwrite "
        "each other's files, so remove them all: pip uninstall opencv-python opencv-contrib-python "
        "opencv-python-headless opencv-contrib-python-headless. Then install one. "
        "opencv-python-headless needs no libGL; beside NumPy 1, ask for a version below 4.12.",
        name="cv2",
    ) from error
