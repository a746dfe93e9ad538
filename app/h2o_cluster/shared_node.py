"""This machine's node of a cluster that several services and workers use."""

from app.h2o_cluster.nodes import NamedNode, is_free
from app.h2o_cluster.supervised import SupervisedCluster
from app.logs import set_up_logging
from app.settings import AppSettings, Endpoint
from pipelines.errors import InputError

_SHORTEST_PASSWORD = 16


def start_shared_node(settings: AppSettings) -> SupervisedCluster:
    own = _own_endpoint(settings)
    password = settings.h2o_password.get_secret_value() if settings.h2o_password else ""
    if not settings.h2o_user or len(password) < _SHORTEST_PASSWORD:
        raise InputError(
            f"Set GENORISK_H2O_USER, and GENORISK_H2O_PASSWORD to at least {_SHORTEST_PASSWORD} characters: "
            "whoever can log in to H2O can run code as its user."
        )
    # Checked before the folder is touched, as it may be that of a running node.
    if not is_free(own):
        raise InputError(
            f"--node {own}: cannot listen on ports {own.port} and {own.port + 1}. "
            f"They must be free, and {own.host} must be this machine."
        )
    folder = settings.home.expanduser().resolve() / f"h2o-{own.host}-{own.port}"
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise InputError(f"--home {settings.home}: cannot write there ({error.strerror}).") from None
    set_up_logging(settings)
    return SupervisedCluster(
        settings, NamedNode(own, settings.h2o_members), (settings.h2o_user, password), folder, None
    )


def _own_endpoint(settings: AppSettings) -> Endpoint:
    members = settings.h2o_members
    if settings.h2o_node is None and len(members) == 1:
        return members[0]
    for member in members:
        if str(member) == settings.h2o_node:
            return member
    raise InputError(f"--node must be one of GENORISK_H2O_NODES, which is {settings.h2o_nodes}.")
