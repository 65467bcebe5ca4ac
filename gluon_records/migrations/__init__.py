"""Opens the pickles of earlier releases. No other module knows what those looked like.

`names` says where each name of theirs leads today. The other modules turn an old object's
attributes into today's. None of them may ask a catalog for anything, not even for its length,
because one that was unpickled without its login cannot answer.
"""

from . import attributes, loaders, names
from .importing import add_names, install_finder

__all__ = ["attributes", "loaders"]  # importing them is what installs their migrations

add_names(names.MOVED_OUT)
install_finder(names.GONE_MODULES, names.AFTER_IMPORT)
