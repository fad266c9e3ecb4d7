"""Content keys and the seeds derived from them."""

from __future__ import annotations

import hashlib
import json
from typing import Any


def content_key(*parts: Any) -> str:
    """A stable 96-bit name for JSON-compatible values; the order of a mapping is irrelevant."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def derive_seed(*parts: Any) -> int:
    """A seed that depends on `parts` alone, never on batching, order or process."""
    return int(content_key(*parts)[:15], 16)
