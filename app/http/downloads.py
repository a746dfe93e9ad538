"""Files as answers."""

from pathlib import Path
from typing import Any

from fastapi.responses import FileResponse

FILE: dict[int | str, dict[str, Any]] = {200: {"content": {"*/*": {"schema": {"type": "string", "format": "binary"}}}}}

_SHOWN = {".html": "text/html", ".json": "application/json"}
_SAVED = {".tsv": "text/tab-separated-values", ".txt": "text/plain", ".zip": "application/zip"}
# Reports quote users' text. In a sandbox they run no script and are not of the API's origin.
_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"


class _Download(FileResponse):
    # Each piece is read on another thread, and a cleaned fileset has gigabytes.
    chunk_size = 1 << 20


def download(path: Path) -> FileResponse:
    return _Download(
        path,
        media_type=(_SHOWN | _SAVED).get(path.suffix, "application/octet-stream"),
        filename=path.name,
        content_disposition_type="inline" if path.suffix in _SHOWN else "attachment",
        headers={"Content-Security-Policy": _POLICY, "X-Frame-Options": "SAMEORIGIN"},
    )
