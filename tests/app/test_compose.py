"""docker-compose.yml as Compose resolves it, and its services run as plain processes: no Docker engine is needed."""

import json
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from app.client import Client
from app.h2o_cluster.nodes import EmbeddedNode
from app.processes import TiedProcess
from app.settings import PREFIX, AppSettings

ROOT = Path(__file__).parents[2]
DOCKERFILE = ROOT / "docker" / "Dockerfile"


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture
def project(tmp_path):
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    shutil.copytree(ROOT / "docker", tmp_path / "docker")
    return tmp_path


def make_secrets(project):
    subprocess.run([project / "docker" / "make-secrets.sh"], check=True, capture_output=True)
    return {path.name: path.read_text().strip() for path in (project / "secrets").iterdir()}


def resolved(project, **variables):
    command = [program("docker-compose"), "config", "--format", "json"]
    ended = subprocess.run(command, cwd=project, env=variables, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    return json.loads(ended.stdout)


def test_secrets_are_random_kept_and_readable_only_through_their_mounts(project):
    made = make_secrets(project)
    assert len(set(made.values())) == 3 and all(re.fullmatch("[0-9a-f]{64}", value) for value in made.values())
    assert make_secrets(project) == made
    assert stat.S_IMODE((project / "secrets").stat().st_mode) == 0o700
    assert all(path.stat().st_mode & stat.S_IROTH for path in (project / "secrets").iterdir())
    assert {Path(secret["file"]).name for secret in resolved(project)["secrets"].values()} == set(made)


def test_the_dockerfile_passes_its_linter():
    ended = subprocess.run([program("dockerfile-utils"), "lint", DOCKERFILE], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (0, "")


def test_every_service_is_confined_and_checked_and_only_loopback_is_published(project):
    assert set(resolved(project)["services"]) == {"api", "worker", "h2o-1", "flow", "postgres"}
    config = resolved(project, COMPOSE_PROFILES="*")
    services, settings = config["services"], {PREFIX + name.upper() for name in AppSettings.model_fields}
    stages = {stage.split("\n")[0].split()[-1]: stage for stage in DOCKERFILE.read_text().split("\nFROM ")[1:]}
    for name, service in services.items():
        user = service.get("user") or re.findall(r"^USER (.*)", stages[service["build"]["target"]], re.M)[-1]
        assert user.split(":")[0] not in ("0", "root")
        assert service["healthcheck"]["test"] and service["cap_drop"] == ["ALL"]
        internal = all(config["networks"][network].get("internal") for network in service["networks"])
        published = [port["host_ip"] for port in service.get("ports", [])]
        assert (internal, published) == ((False, ["127.0.0.1"]) if name in ("api", "flow") else (True, []))
        ours = {variable for variable in service.get("environment", {}) if variable.startswith(PREFIX)}
        assert ours <= {*settings, "GENORISK_SECRETS_DIR"} - set(config["secrets"])
    assert [volume["source"] for volume in services["h2o-1"]["volumes"]] == ["h2o"]
    assert [secret["source"] for secret in services["h2o-1"]["secrets"]] == ["GENORISK_H2O_PASSWORD"]
    (device,) = services["worker-gpu"]["deploy"]["resources"]["reservations"]["devices"]
    assert (device["driver"], device["capabilities"]) == ("nvidia", ["gpu"])


class Containerless:
    """A service's own command, environment and secrets, with folders for its mounts and loopback for its addresses."""

    def __init__(self, config, name, folder, places):
        service, self.log = config["services"][name], folder / f"{name}.log"
        secrets = folder / f"secrets-of-{name}"
        secrets.mkdir()
        for secret in service.get("secrets", []):
            shutil.copy(config["secrets"][secret["source"]]["file"], secrets / Path(secret["target"]).name)
        mounts = {volume["target"]: str(folder / volume["source"]) for volume in service.get("volumes", [])}
        self._places = {**places, **mounts, "/run/secrets": str(secrets), "0.0.0.0": "127.0.0.1"}
        self._environment = {name: self._mapped(value) for name, value in service.get("environment", {}).items()}
        self._check = self._command(service["healthcheck"]["test"][1:])
        self.process = TiedProcess(self._command(service["command"]), self.log, self._environment)

    def _mapped(self, text):
        return re.sub("|".join(map(re.escape, self._places)), lambda found: self._places[found[0]], text)

    def _command(self, words):
        programs = {"genorisk": [sys.executable, "-m", "app"], "python": [sys.executable]}
        return [*programs.get(words[0], words[:1]), *map(self._mapped, words[1:])]

    def is_healthy(self):
        assert self.process.exit_status() is None, self.log.read_text()
        return subprocess.run(self._check, env=os.environ | self._environment, capture_output=True).returncode == 0

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def jvm(self):
        return next(process for process in self.family() if process.name() == "java")

    def has_a_child_calling(self, port):
        with suppress(psutil.NoSuchProcess):
            links = [link for child in self.family() for link in child.net_connections()]
            return any(link.raddr and link.raddr.port == port for link in links)


def free_port_pairs(count):
    ports = []
    while len(ports) < count:
        port = EmbeddedNode(None).endpoint.port
        ports += [port] * all(abs(port - other) > 1 for other in ports)
    return ports


def test_the_services_train_on_two_nodes_and_survive_the_loss_of_one(
    project, postgresql, cohort_files, network_recipe, eventually, all_ended
):
    program("socat")
    database, (api_port, flow_port, first, second) = postgresql.new_database(), free_port_pairs(4)
    (project / "secrets").mkdir()
    (project / "secrets" / "GENORISK_DATABASE_PASSWORD").write_text(database["database_password"])
    secrets = make_secrets(project)
    two_nodes = {"COMPOSE_PROFILES": "h2o-2", "GENORISK_H2O_NODES": "h2o-1:54321,h2o-2:54321"}
    config = resolved(project, **two_nodes, GENORISK_H2O_MEMORY="512m", FLOW_PORT=str(flow_port))
    places = {
        "postgresql://genorisk@postgres:5432/genorisk": database["database_url"],
        "h2o-1:54321": f"127.0.0.1:{first}",
        "h2o-2:54321": f"localhost:{second}",
    }
    own_ports = {"api": {"8000": str(api_port)}, "flow": {"54321": str(flow_port)}}
    login = ("genorisk", secrets["GENORISK_H2O_PASSWORD"])

    with ExitStack() as stack:
        running = {}
        for name in ("h2o-1", "h2o-2", "flow", "api", "worker"):
            running[name] = Containerless(config, name, project, places | own_ports.get(name, {}))
            stack.enter_context(running[name].process)
        for service in running.values():
            eventually(service.is_healthy, 300)
        api = Client(f"http://127.0.0.1:{api_port}", secrets["GENORISK_TOKENS"])
        flow = httpx.Client(base_url=f"http://127.0.0.1:{flow_port}", auth=login, trust_env=False, timeout=60)
        stack.callback(api.http.close)
        stack.callback(flow.close)

        def in_flow():
            return [model["model_id"]["name"] for model in flow.get("/3/Models").json()["models"]]

        health = eventually(lambda: (it := api.call("GET", "/health").json())["status"] == "ok" and it)
        assert httpx.get(f"{api.url}/v1/health", trust_env=False).status_code == 401
        assert flow.get(health["flow_url"]).status_code == 200
        assert flow.get("/3/Cloud", auth=None).status_code == 401
        assert flow.get("/3/Cloud").json()["cloud_size"] == 2
        request = {"kind": "train", "dataset": api.upload(cohort_files), "recipe": network_recipe(epochs=3)}
        undisturbed = api.follow(api.submit(**request))
        assert undisturbed["state"] == "succeeded", undisturbed["error"]
        assert any(undisturbed["id"] in key for key in in_flow())

        # Stopped first, so that the job cannot finish before the kill.
        jvms = [running[name].jvm() for name in ("h2o-1", "h2o-2")]
        jvms[1].suspend()
        job = api.submit(**request)
        eventually(lambda: running["worker"].has_a_child_calling(first))
        jvms[1].kill()
        disturbed = api.follow(job)
        assert (disturbed["state"], disturbed["attempts"]) == ("succeeded", 2), disturbed["error"]
        assert all_ended(jvms) and flow.get("/3/Cloud").json()["cloud_size"] == 2
        assert not any(undisturbed["id"] in key for key in in_flow())
        assert api.call("POST", f"/models/{undisturbed['model']}/flow").json()["key"] in in_flow()

        family = [process for service in running.values() for process in service.family()]
        for service in running.values():
            service.process.stop(60)
            assert service.process.exit_status() != -signal.SIGKILL, service.log.read_text()
    eventually(lambda: all_ended(family))
    logs = "".join(service.log.read_text() for service in running.values())
    assert not any(secret in logs for secret in secrets.values())
