# Two images: `app` for the API and the workers, and `h2o` for H2O's nodes and the relay to Flow.

# The full image has a compiler, for platforms on which a dependency has no wheel.
FROM python:3.11-bookworm AS packages
ENV PATH=/opt/genorisk/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
RUN python -m venv /opt/genorisk
COPY pyproject.toml requirements.lock ./
# The dependencies come before the source, so that a change of code does not fetch them again.
RUN python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' \
        > runtime.txt \
    && pip install --constraint requirements.lock --requirement runtime.txt

# PyPI's torch brings its own CUDA libraries, so one image serves CPU and GPU workers.
FROM packages AS packages-with-torch
COPY requirements-torch.lock ./
RUN pip install --constraint requirements.lock --requirement requirements-torch.lock

FROM packages AS wheel
COPY README.md ./
COPY app app
COPY pipelines pipelines
RUN pip wheel --no-deps --wheel-dir /wheel .

FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/genorisk/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# A new volume takes the owner and mode of the folder that it is mounted on.
RUN groupadd --gid 10001 genorisk \
    && useradd --uid 10001 --gid 10001 --create-home --no-log-init --shell /usr/sbin/nologin genorisk \
    && install --directory --owner 10001 --group 10001 --mode 700 /var/lib/genorisk
WORKDIR /home/genorisk

FROM base AS h2o
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless socat \
    && rm -rf /var/lib/apt/lists/*
COPY --from=packages /opt/genorisk /opt/genorisk
COPY --from=wheel /wheel /wheel
RUN pip install --no-deps /wheel/*.whl
USER 10001:10001
CMD ["genorisk", "h2o"]

FROM base AS app
COPY --from=packages-with-torch /opt/genorisk /opt/genorisk
COPY --from=wheel /wheel /wheel
RUN pip install --no-deps /wheel/*.whl
USER 10001:10001
CMD ["genorisk", "serve"]
