"""One Parquet file: the only module that calls pyarrow."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ....errors import InputError, import_extra

_BUFFER = 1 << 20
_BATCH_BYTES, _BATCH_ROWS = 8 << 20, 1024


def arrow(module: str = "pyarrow") -> Any:
    return import_extra(module, "pyarrow", "parquet", "Reading Parquet")


def _features(schema: Any) -> dict[str, Any]:
    """What Hugging Face's `datasets` says of each column, if it wrote the file."""
    try:
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except (LookupError, TypeError, ValueError, RecursionError):
        return {}


class ParquetFile:
    """It is open only while it is read, since a dataset may have thousands of them.

    Attributes:
        types: Arrow's type of each column, by its title.
        features: Hugging Face's description of each column that has one.
        group_sizes: The number of rows in each row group.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._opened() as file:
            schema, groups = file.schema_arrow, range(file.num_row_groups)
            self.group_sizes = [file.metadata.row_group(group).num_rows for group in groups]
            self._metadata = file.metadata if len(groups) > 1 else None
        self.types = dict(zip(schema.names, schema.types))
        self.features = _features(schema)
        if len(self.types) < len(schema.names):
            raise InputError(f"{path} has several columns of one title. Rename them.")

    @contextmanager
    def _opened(self, metadata: Any = None) -> Iterator[Any]:
        parquet = arrow("pyarrow.parquet")
        # Python opens it, since pyarrow would take some paths for URLs.
        with open(self.path, "rb") as file:
            try:
                yield parquet.ParquetFile(
                    file,
                    metadata=metadata,
                    buffer_size=_BUFFER,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
            except (arrow().ArrowException, OSError, UnicodeError) as error:
                if isinstance(error, MemoryError) or getattr(error, "errno", None):
                    raise
                raise InputError(
                    f"{self.path} is cut short, damaged or no Parquet file "
                    f"({str(error).strip()[:200]}). Download or copy it again."
                ) from None

    def values(self, title: str) -> list[Any]:
        """Return a whole column of small values. One that the file lacks is all None."""
        count = sum(self.group_sizes)
        if title not in self.types:
            return [None] * count
        with self._opened() as file:
            values: list[Any] = file.read([title], use_threads=False).column(title).to_pylist()
        self._check_count(len(values), count)
        return values

    def batches(self, group: int, titles: Sequence[str]) -> Iterator[Any]:
        """Yield a row group as Arrow's batches, of some megabytes each."""
        size, count = self.group_sizes[group], 0
        with self._opened(self._metadata) as file:
            stored = file.metadata.row_group(group).total_byte_size
            rows = min(max(_BATCH_BYTES * size // max(stored, 1), 1), _BATCH_ROWS)
            titles = [title for title in titles if title in self.types]
            for batch in file.iter_batches(rows, [group], titles, use_threads=False):
                count += batch.num_rows
                yield batch
        self._check_count(count, size)

    def _check_count(self, count: int, stated: int) -> None:
        if count != stated:
            raise InputError(
                f"{self.path} is damaged or has changed: {count:,} rows were read where it states "
                f"{stated:,}. Download or copy it again."
            )
