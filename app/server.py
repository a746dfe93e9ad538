"""The REST API, put together and served."""

import socket
from importlib.metadata import version

import uvicorn
from anyio import CapacityLimiter
from fastapi import FastAPI
from fastapi.responses import RedirectResponse

from app import health, recipes
from app.context import Context
from app.datasets import endpoints as datasets
from app.http.guard import LocalOnly, is_loopback
from app.http.problems import RESPONSES, add_problem_handlers
from app.jobs import endpoints as jobs
from app.models import endpoints as models
from pipelines.errors import InputError

_SLOW_REQUESTS = 4
_SHUTDOWN_SECONDS = 5


def create_api(context: Context) -> FastAPI:
    api = FastAPI(
        title="genorisk",
        version=version("genorisk"),
        summary="Disease-risk models from GWAS, exome and expression cohorts.",
        description="Upload a **dataset**, submit a **job** on it, poll the job, then use the **model** that it made.",
        generate_unique_id_function=lambda route: route.name,
        redoc_url=None,
    )
    api.state.context = context
    # Conversions wait for threads of their own, so that they can use up neither the memory nor the common threads.
    api.state.slow_requests = CapacityLimiter(_SLOW_REQUESTS)
    for resource in (health, datasets, jobs, models, recipes):
        api.include_router(resource.router, prefix="/v1", responses=RESPONSES)
    api.add_api_route("/", lambda: RedirectResponse("/docs"), include_in_schema=False)
    add_problem_handlers(api)
    api.add_middleware(LocalOnly)
    return api


def listen(host: str, port: int) -> socket.socket:
    if not is_loopback(host):
        raise InputError(
            f"--host {host}: the service has no login, so it listens on loopback only. "
            f"From another machine, use a tunnel: ssh -L {port}:127.0.0.1:{port} THIS_MACHINE"
        )
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
    # Accepted sockets inherit it. Without it, each answer's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve_until_stopped(context: Context, listener: socket.socket) -> None:
    config = uvicorn.Config(
        create_api(context),
        lifespan="off",
        ws="none",
        log_level="warning",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    uvicorn.Server(config).run([listener])
