import ipaddress
import stat
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from app.h2o_cluster import cluster_for_command
from app.java import find_java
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


def test_the_jvm_listens_on_loopback_behind_a_login_that_others_cannot_read(h2o_address):
    address = h2o_address()
    port = str(httpx.URL(address.url).port)
    children = (child for child in psutil.Process().children() if child.name() == "java")
    jvm = next(child for child in children if port in child.cmdline())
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


def test_a_jvm_that_cannot_start_is_quoted(tmp_path, monkeypatch):
    monkeypatch.setenv("GENORISK_JAVA", str(fake_java(tmp_path, "17.0.2")))
    with pytest.raises(EngineError, match="No room for the heap"), cluster_for_command() as address:
        address()


def test_a_wrong_setting_is_named(monkeypatch):
    monkeypatch.setenv("GENORISK_H2O_MEMORY", "lots")
    with pytest.raises(InputError, match="GENORISK_H2O_MEMORY"), cluster_for_command():
        pass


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
