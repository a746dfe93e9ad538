"""Running a task on a service, with the files, output and exit status that it would have here."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import click
import httpx

from app.cli.console import printable, progress_display
from app.cli.flags import as_text, given_values
from app.cli.inputs import filesets, input_files, read_options, stored_id
from app.cli.results import ALWAYS_WRITTEN, Destination, announce
from app.client import Client, Part, Unreachable
from app.http.addresses import is_loopback
from pipelines.errors import EngineError, InputError
from pipelines.formats.options import ReadOptions
from pipelines.tasks.task import Result, Task

_PATIENCE_MINUTES = 10


@contextmanager
def connect(server: str) -> Iterator[Client]:
    """A wrong address or token fails at once. A service that has answered is waited for if it goes away."""
    url, token = _parse_address(server), os.environ.get("GENORISK_TOKEN", "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InputError("GENORISK_TOKEN must hold one token, in ASCII characters on one line.")
    if url.scheme == "http" and not is_loopback(url.host):
        _say(f"The connection to {url.host} is not encrypted. Prefer https or an SSH tunnel.")
    client = Client(str(url).rstrip("/").removesuffix("/v1"), token)
    try:
        answer = client.call("GET", "/jobs", params={"limit": 1}, timeout=30)
        if not answer.text.startswith("["):
            raise InputError(f"--server {server}: that is no genorisk service.")
        client.patience = _PATIENCE_MINUTES * 60
        client.on_outage = lambda cause: _say(f"{cause} Trying again for {_PATIENCE_MINUTES} minutes.")
        yield client
    finally:
        client.http.close()


def _parse_address(server: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        url = httpx.URL(server)
        plain = not (url.userinfo or url.query or url.fragment)
        if url.scheme in ("http", "https") and url.host and plain and (url.port or 0) < 2**16:
            return url
    # Not quoted: it may hold a password.
    raise InputError("--server needs an address such as http://127.0.0.1:8000. A token goes in GENORISK_TOKEN.")


def run_on_service(task: Task, options: Mapping[str, Any]) -> None:
    out = None if options["detach"] else Destination(options["out"], input_files(options))
    if out:
        out.refuse_to_replace_inputs(ALWAYS_WRITTEN.get(task.kind, ()))
    if options["threads"]:
        _say("--threads has no effect: the service's workers have their own setting.")
    with connect(options["server"]) as client:
        if out:
            # Better to learn now than after the job that the folder cannot be written.
            with out.draft():
                pass
        job = _submit(client, task, options)
        if out is None:
            _say(f"Queued. To get the results: {_jobs_command(client, 'follow', job)} --out DIR")
            click.echo(job)
            return
        _say(f"Job {job}. Ctrl-C leaves it running.")
        follow(client, job, out)


def follow(client: Client, id: str, out: Destination | None) -> None:
    """Show the job's progress and result, and fetch its files if they have somewhere to go."""
    written = []
    try:
        with progress_display() as on_progress:
            job = client.follow(id, on_progress)
        if job["state"] == "cancelled":
            raise EngineError(f"Job {id} was cancelled.")
        if job["state"] == "failed":
            raise (InputError if job["refused"] else EngineError)(job["error"])
        if out:
            with out.draft() as draft:
                client.download(job, draft)
                written = out.publish(draft)
    except (KeyboardInterrupt, Unreachable):
        into = f" --out {shlex.quote(str(out.folder))}" if out else ""
        _say(f"\nThe job stays with the service. To follow it again: {_jobs_command(client, 'follow', id)}{into}")
        _say(f"To stop it: {_jobs_command(client, 'cancel', id)}")
        raise
    announce(Result(**job["result"]), written)


def _submit(client: Client, task: Task, options: Mapping[str, Any]) -> str:
    ids = {}
    with ExitStack() as unless_accepted:
        for need in task.needs:
            if id := _already_stored(need, options):
                ids[need] = id
                continue
            ids[need] = _upload(client, need, task, options)
            unless_accepted.callback(_discard, client, f"/{need}s/{ids[need]}")
        job = client.submit(**task.model_dump(mode="json", exclude_unset=True) | {"kind": task.kind} | ids)
        unless_accepted.pop_all()
    for need, id in ids.items():
        if not _already_stored(need, options):
            _say(f"The service keeps the upload. To use it again, write {need}:{id} in place of the files.")
    return job


def _already_stored(need: str, options: Mapping[str, Any]) -> str | None:
    if need == "model":
        return stored_id(need, options["model"])
    id = next(filter(None, (stored_id(need, path) for path in options["data"])), None)
    reading = given_values(ReadOptions, options) or options["phenotypes"] or options["relationships"]
    if id and (reading or len(options["data"]) > 1):
        raise InputError(f"dataset:{id} is read already and never changes. Give no more files or reading options.")
    return id


def _upload(client: Client, need: str, task: Task, options: Mapping[str, Any]) -> str:
    if need == "model":
        parts, fields = _parts([("files", [options["model"]])]), {}
    else:
        reading = read_options(task, options).model_dump(exclude_defaults=True)
        parts, fields = _parts(filesets(options)), {name: as_text(value) for name, value in reading.items()}
    with progress_display() as on_progress:
        return client.create(f"/{need}s", parts, fields, on_progress)["id"]


def _parts(sets: Sequence[tuple[str, Sequence[Path]]]) -> list[Part]:
    """Files from several folders arrive in one, so a set whose name is taken gets a number in front."""
    parts: list[Part] = []
    for number, (role, files) in enumerate(sets, 1):
        for file in files:
            if not (os.path.isfile(file) and os.access(file, os.R_OK)):  # noqa: PTH113  (Path's raises on a long name)
                raise InputError(f"{file}: there is no such file, or it cannot be read.")
        taken = {part.name for part in parts} | {Path(part.name).stem for part in parts if part.field == role}
        prefix = f"{number}-" if any(taken & {file.name, file.stem} for file in files) else ""
        parts += [Part(role, prefix + file.name.encode(errors="replace").decode(), file) for file in files]
    return parts


def _discard(client: Client, path: str) -> None:
    """A refused job leaves no copy of the genotypes behind. If it was accepted after all, the service keeps them."""
    with suppress(httpx.TransportError):
        client.http.delete(path, timeout=30)


def _jobs_command(client: Client, action: str, job: str) -> str:
    return f"genorisk jobs {action} {job} --server {shlex.quote(client.url)}"


def _say(line: str) -> None:
    click.echo(printable(line), err=True)
