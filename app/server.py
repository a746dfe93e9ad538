"""The REST API, put together and served."""

import gc
import socket
import sys
from importlib.metadata import version
from typing import Any, Literal

import uvicorn
from anyio import CapacityLimiter
from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from app import health, metrics, recipes
from app.context import Context
from app.datasets import endpoints as datasets
from app.http import tokens
from app.http.addresses import is_loopback
from app.http.guard import REFERENCE, REFERENCE_ASSETS, Guard
from app.http.observer import Observer
from app.http.problems import RESPONSES, add_problem_handlers
from app.http.schemas import Answer
from app.http.settings import MAKE_A_TOKEN, HttpSettings
from app.jobs import endpoints as jobs
from app.models import endpoints as models
from app.web.routes import add_web_page
from pipelines.errors import InputError

_SLOW_REQUESTS = 4
_SHUTDOWN_SECONDS = 5
_SWITCH_SECONDS = 0.0005


class Liveness(Answer):
    status: Literal["ok"] = "ok"


async def get_liveness() -> Liveness:
    """For health checks: it needs no token and tells only that the API is up."""
    return Liveness()


def create_api(context: Context) -> FastAPI:
    api = FastAPIOffline(
        title="genorisk",
        version=version("genorisk"),
        summary="Disease-risk models from GWAS, exome and expression cohorts.",
        description="Upload a **dataset**, submit a **job** on it, poll the job, then use the **model** that it made.",
        generate_unique_id_function=lambda route: route.name,
        docs_url=REFERENCE,
        redoc_url=None,
        static_url=REFERENCE_ASSETS,
        swagger_ui_parameters={"validatorUrl": None},
    )
    api.state.context = context
    api.state.tokens = tokens.Tokens(context.settings.token_list())
    # Conversions wait for threads of their own, so that they can use up neither the memory nor the common threads.
    api.state.slow_requests = CapacityLimiter(_SLOW_REQUESTS)
    for resource in (health, datasets, jobs, models, recipes, tokens):
        api.include_router(resource.router, prefix="/v1", responses=RESPONSES)
    api.add_api_route("/v1/health/live", get_liveness, tags=["health"], openapi_extra={"security": []})
    add_web_page(api)
    add_problem_handlers(api)
    _document_tokens(api)
    hosts = {context.settings.host.lower(), *context.settings.host_list()}
    api.add_middleware(Guard, hosts=hosts, tokens=api.state.tokens)
    api.add_middleware(Observer, registry=metrics.add_metrics(api))
    return api


def _document_tokens(api: FastAPI) -> None:
    """FastAPI documents only the checks that endpoints make themselves, and ours is made before them."""
    generate = api.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        scheme = {"type": "http", "scheme": "bearer", "description": "One of GENORISK_TOKENS, if that is set."}
        document["components"]["securitySchemes"] = {"token": scheme}
        document["security"] = [{"token": []}] if api.state.context.settings.tokens else [{"token": []}, {}]
        return document

    api.openapi = openapi  # type: ignore[method-assign]


def refuse_open_access(settings: HttpSettings) -> None:
    """A name in `allowed_hosts` means that a proxy brings other machines' requests to loopback."""
    if settings.tokens:
        return
    advice = f"Set GENORISK_TOKENS ({MAKE_A_TOKEN}), or stay on loopback and use an SSH tunnel."
    if not is_loopback(settings.host):
        raise InputError(f"--host {settings.host}: any address but loopback requires tokens. {advice}")
    if not all(map(is_loopback, settings.host_list())):
        raise InputError(f"GENORISK_ALLOWED_HOSTS: any name but loopback's requires tokens. {advice}")


def listen(settings: HttpSettings) -> socket.socket:
    refuse_open_access(settings)
    host, port = settings.host, settings.port
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port.") from None
    # Accepted sockets inherit it. Without it, each answer's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve_until_stopped(context: Context, listener: socket.socket) -> None:
    config = uvicorn.Config(
        create_api(context),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    # A poll takes the interpreter's lock many times. Beside a busy request, each would otherwise cost it 5 ms.
    sys.setswitchinterval(_SWITCH_SECONDS)
    # All that has been imported stays, and a full collection that looks through it stalls every request.
    gc.freeze()
    uvicorn.Server(config).run([listener])
