import ipaddress
import socket
import stat
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import psutil
import pytest

from app.h2o_cluster import cluster_for_command, open_cluster, supervised
from app.h2o_cluster.jvm import ENVIRONMENT, prepare_jvm
from app.h2o_cluster.nodes import EmbeddedNode, NamedNode, Seat
from app.java import find_java
from app.processes import TiedProcess
from app.settings import AppSettings, Endpoint
from pipelines.engines.h2o.connection import Connection
from pipelines.errors import EngineError, InputError


def fake_java(home, version):
    program = home / "bin" / "java"
    program.parent.mkdir(parents=True)
    program.write_text(
        f'#!/bin/sh\n[ "$1" = -version ] || {{ echo "No room for the heap"; exit 1; }}\n'
        f"echo 'openjdk version \"{version}\"' >&2\n"
    )
    program.chmod(0o755)
    return program


def jvm_at(address):
    children = (child for child in psutil.Process().children() if child.name() == "java")
    return next(child for child in children if str(httpx.URL(address.url).port) in child.cmdline())


def test_the_jvm_listens_on_loopback_behind_a_login_that_others_cannot_read(h2o_address):
    address = h2o_address()
    jvm = jvm_at(address)
    hosts = {ipaddress.ip_address(link.laddr.ip.removeprefix("::ffff:")) for link in jvm.net_connections()}
    assert hosts and all(host.is_loopback for host in hosts)
    assert httpx.get(f"{address.url}/3/Cloud", trust_env=False).status_code == 401
    command = jvm.cmdline()
    login = Path(command[command.index("-login_conf") + 1])
    assert address.password not in " ".join([*command, *jvm.environ().values(), login.read_text()])
    assert stat.S_IMODE(login.stat().st_mode) == 0o600


def test_no_jvm_outlives_a_killed_command(eventually, all_ended, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    code = "from app.h2o_cluster import cluster_for_command\nwith cluster_for_command(): input()"
    with psutil.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as command:
        eventually(lambda: any(tmp_path.glob("*/nodes.txt")) and any("java" in c.name() for c in command.children()))
        family = command.children(recursive=True)
        command.kill()
    eventually(lambda: all_ended(family))


def test_a_configured_cluster_is_used_if_its_login_is_right(h2o_address, monkeypatch):
    address = h2o_address()
    monkeypatch.setenv("GENORISK_H2O_URL", address.url)
    monkeypatch.setenv("GENORISK_H2O_USER", address.user)
    monkeypatch.setenv("GENORISK_H2O_PASSWORD", address.password)
    with cluster_for_command() as configured:
        assert configured() == address
    monkeypatch.setenv("GENORISK_H2O_PASSWORD", "mistyped")
    with pytest.raises(EngineError, match="refused the login"), cluster_for_command():
        pass


def test_a_frozen_jvm_is_replaced_but_a_working_one_is_borne(eventually, all_ended, monkeypatch):
    with open_cluster(AppSettings(h2o_patience=2, h2o_memory="256m")) as embedded:
        address = embedded.address()
        login = {"h2o_url": address.url, "h2o_user": address.user, "h2o_password": address.password}
        with open_cluster(AppSettings(h2o_patience=2, flow_url="http://localhost:1234/flow", **login)) as configured:
            eventually(lambda: configured.status().state == "ready")
            assert configured.status().flow_url == "http://localhost:1234/flow"
            jvm, before = jvm_at(address), configured.status()
            with monkeypatch.context() as collecting:
                # As in a long garbage collection: no answers, but a core's worth of work.
                collecting.setattr(supervised, "_cpu_seconds", lambda process: time.monotonic())
                jvm.suspend()
                frozen_at = time.monotonic()
                lost = eventually(lambda: (status := configured.status()).state == "unavailable" and status)
                assert lost.expected and lost.generation > before.generation and lost.confirmed_at < frozen_at
                assert "does not answer" in lost.problem
                time.sleep(3)
                assert (embedded.status().state, embedded.status().generation) == ("ready", 0)
            restarting = eventually(lambda: (status := embedded.status()).state == "starting" and status)
            assert restarting.generation == 1 and "GENORISK_H2O_PATIENCE" in restarting.problem
            assert embedded.address() == address and all_ended([jvm])
            eventually(lambda: configured.status().state == "ready")


def test_a_cluster_with_fewer_nodes_than_are_listed_is_unavailable(h2o_address):
    address = h2o_address()
    port = httpx.URL(address.url).port
    nodes = f"127.0.0.1:{port},localhost:{port}"
    with open_cluster(AppSettings(h2o_nodes=nodes, h2o_user=address.user, h2o_password=address.password)) as cluster:
        assert cluster.status().state == "unavailable"
        assert "cluster of 1, not of 2 nodes" in cluster.status().problem


@pytest.mark.slow
def test_a_node_that_is_restarted_alone_is_noticed_through_its_peer(eventually, tmp_path):
    first, second = (EmbeddedNode(None).endpoint for _ in range(2))
    settings = AppSettings(h2o_url=f"http://{first}", h2o_user="lab", h2o_password="secret", h2o_memory="256m")

    def start(own, peer):
        (folder := tmp_path / str(own.port)).mkdir(exist_ok=True)
        command = prepare_jvm(find_java(), settings, Seat("unsupervised", own, (peer,)), ("lab", "secret"), folder)
        return stack.enter_context(TiedProcess(command, folder / "log.txt", ENVIRONMENT))

    with ExitStack() as stack:
        _, doomed = start(first, second), start(second, first)
        cluster = stack.enter_context(open_cluster(settings))
        eventually(lambda: cluster.status().state == "ready")
        h2o = stack.enter_context(Connection(cluster.address()))
        eventually(lambda: (cloud := h2o.call("GET /3/Cloud"))["cloud_size"] == 2 and cloud["consensus"])
        h2o.send("POST /3/PostFile.bin", {"destination_frame": "locks_the_membership"}, content=b"1")
        locked_at = time.monotonic()
        eventually(lambda: cluster.status().confirmed_at > locked_at)
        doomed.stop()
        start(second, first)
        assert "restarted alone" in eventually(lambda: cluster.status().problem, 200)


def test_a_node_waits_for_its_peers_names(eventually, tmp_path, monkeypatch):
    addresses = {"here": "127.0.0.1"}

    def resolve(name):
        if name not in addresses:
            raise socket.gaierror
        return addresses[name]

    monkeypatch.setattr(socket, "gethostbyname", resolve)
    own, peer = (Endpoint(name, EmbeddedNode(None).endpoint.port) for name in ("here", "late"))
    settings, nodes = AppSettings(java=fake_java(tmp_path, "17.0.2")), tmp_path / "nodes.txt"
    node = NamedNode(own, (own, peer))
    with closing(supervised.SupervisedCluster(settings, node, ("lab", "secret"), tmp_path, None)) as cluster:
        eventually(lambda: "the name late" in (cluster.status().problem or ""))
        assert cluster.status().expected and not nodes.exists()
        addresses["late"] = "127.0.0.1"
        eventually(lambda: cluster.status().state == "unavailable")
    assert nodes.read_text().split() == [f"127.0.0.1:{own.port}", f"127.0.0.1:{peer.port}"]


def test_a_jvm_that_cannot_start_is_quoted(tmp_path, monkeypatch):
    monkeypatch.setenv("GENORISK_JAVA", str(fake_java(tmp_path, "17.0.2")))
    with pytest.raises(EngineError, match="No room for the heap"), cluster_for_command() as address:
        address()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("H2O_MEMORY", "lots"),
        ("H2O_NODES", "h2o-1"),
        ("H2O_NODES", "h2o-1:54321,h2o-1:54322"),
        ("H2O_PATIENCE", "0"),
        ("FLOW_URL", "javascript:void(0)"),
        ("SECRETS_DIR", "no/such/folder"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"GENORISK_{name}", value)
    with pytest.raises(InputError, match=f"GENORISK_{name}"), cluster_for_command():
        pass


def test_secrets_are_read_from_files_unless_the_environment_has_them(tmp_path, monkeypatch):
    monkeypatch.setenv("GENORISK_SECRETS_DIR", str(tmp_path))
    (tmp_path / "GENORISK_H2O_PASSWORD").write_text("from a file\n")
    assert AppSettings.load().h2o_password.get_secret_value() == "from a file"
    monkeypatch.setenv("GENORISK_H2O_PASSWORD", "from the environment")
    assert AppSettings.load().h2o_password.get_secret_value() == "from the environment"
    (tmp_path / "GENORISK_TOKENS").write_text("\n")
    with pytest.raises(InputError, match="GENORISK_TOKENS is empty"):
        AppSettings.load()


def test_a_shared_node_needs_its_place_a_login_and_free_ports(genorisk, h2o_address, tmp_path, monkeypatch):
    def refusal(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"GENORISK_H2O_{name.upper()}", value)
        ended = genorisk("h2o", "--home", tmp_path / "home")
        assert ended.returncode == 2
        return ended.stderr

    taken = h2o_address().url.removeprefix("http://")
    assert "Set GENORISK_H2O_NODES" in refusal()
    assert "--node must be one of" in refusal(nodes=f"{taken},{taken.replace('127.0.0.1', 'localhost')}")
    assert "GENORISK_H2O_PASSWORD" in refusal(node=taken, user="lab", password="short")
    assert "cannot listen" in refusal(password="long enough for a password")
    assert not (tmp_path / "home").exists()


def test_the_first_supported_java_is_taken_and_others_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "venv"))
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", str(tmp_path / "path" / "bin"))
    with pytest.raises(EngineError, match="Java was not found"):
        find_java()
    too_new = fake_java(tmp_path / "home", "21")
    with pytest.raises(EngineError, match=r"is Java 21\. H2O needs Java 8 to 17"):
        find_java()
    assert fake_java(tmp_path / "path", "1.8.0_392") == find_java()
    assert fake_java(tmp_path / "venv" / "java", "17.0.2") == find_java()
    with pytest.raises(EngineError, match="is Java 21"):
        find_java(too_new)
    with pytest.raises(EngineError, match="is Java 7"):
        find_java(fake_java(tmp_path / "old", "1.7.0"))
