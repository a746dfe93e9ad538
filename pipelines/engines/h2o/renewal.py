"""Emptying a cluster of everything but the models in Flow.

Each upload, and each copy of a frame that AutoML makes, leaves a vector group and its row layout among H2O's keys.
No answer names them, and H2O fails fatally if asked to remove a group. They go only when all keys do.
"""

from pathlib import Path

from pipelines.engines.h2o.connection import ACTIVE_STATES, Connection
from pipelines.engines.h2o.keys import is_finished_key, remove_keys
from pipelines.runtime import H2OAddress

_UPLOAD = "genorisk_renewal"


def renew_keys(address: H2OAddress, folder: Path) -> None:
    """No job may use the cluster meanwhile. If someone has work of their own in Flow, nothing is done."""
    with Connection(address) as connection:
        if (models := _nothing_but_our_models(connection)) is None:
            return
        for key in models:
            (folder / key).write_bytes(connection.send(f"GET /3/Models.fetch.bin/{key}").content)
        if _nothing_but_our_models(connection) != models:
            return
        connection.call("DELETE /3/DKV")
        for key in models:
            content = (folder / key).read_bytes()
            connection.send("POST /3/PostFile.bin", {"destination_frame": _UPLOAD}, content=content)
            connection.send("POST /99/Models.upload.bin/", {"dir": _UPLOAD})
            remove_keys(connection, [_UPLOAD])


def _nothing_but_our_models(connection: Connection) -> set[str] | None:
    models = set(connection.keys("Models"))
    is_busy = any(job["status"] in ACTIVE_STATES for job in connection.call("GET /3/Jobs")["jobs"])
    return models if all(map(is_finished_key, models)) and not (is_busy or connection.keys("Frames")) else None
