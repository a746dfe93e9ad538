#!/usr/bin/env bash
# Sets up .venv with the locked dependencies and genorisk itself, and Java for H2O if there is none.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
    echo "Error: $*" >&2
    exit 1
}

have() { command -v "$1" >/dev/null; }

is_supported() {
    "$1" -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])' 2>/dev/null
}

choose_python() {
    local advice="genorisk needs Python 3.11 or 3.12, as pandas-plink does not install on later ones. \
Install one (for example: uv python install 3.12), then run: make install PYTHON=/path/to/python3.12"
    if [ -n "${PYTHON:-}" ]; then
        is_supported "$PYTHON" || fail "$PYTHON is $("$PYTHON" --version 2>/dev/null || echo "not a program"). $advice"
        echo "$PYTHON"
        return
    fi
    # pyenv's shims run only its selected version, so its other versions are tried directly.
    for candidate in python3 python3.12 python3.11 python "${PYENV_ROOT:-${HOME:-}/.pyenv}"/versions/3.1[12]*/bin/python; do
        if is_supported "$candidate"; then
            echo "$candidate"
            return
        fi
    done
    fail "found $(python3 --version 2>/dev/null || echo "no python3"). $advice"
}

venv_is_usable() {
    is_supported .venv/bin/python && [ -x .venv/bin/pip ] &&
        { [ -z "${PYTHON:-}" ] || [ "$("$PYTHON" --version)" = "$(.venv/bin/python --version)" ]; }
}

# The same search as at run time: the setting, .venv/java, JAVA_HOME, then PATH.
has_java() {
    .venv/bin/python -c 'import app.java, app.settings; app.java.find_java(app.settings.AppSettings.load().java)' 2>/dev/null
}

java_from_conda_forge() {
    for conda in micromamba mamba conda; do
        if have "$conda" && "$conda" create --yes --quiet --prefix "$PWD/.venv/java" --override-channels \
            --channel conda-forge openjdk=17; then
            return
        fi
    done
    return 1
}

java_from_debian() {
    have apt-get || return 1
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    if [ "$(id -u)" != 0 ]; then
        have sudo || return 1
        as_root=(sudo "${as_root[@]}")
    fi
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends openjdk-17-jre-headless || return 1
    # Another Java may remain the system's default.
    for home in /usr/lib/jvm/java-17-openjdk-*; do
        if [ -x "$home/bin/java" ]; then
            rm -rf .venv/java
            ln -s "$home" .venv/java
        fi
    done
}

if ! venv_is_usable; then
    python=$(choose_python)
    echo "Making .venv with $("$python" --version)"
    "$python" -m venv --clear .venv || fail "$python cannot make a virtual environment. On Debian, install python3-venv."
fi

echo "Installing the locked dependencies"
# The lock is complete, so there is nothing to resolve.
.venv/bin/pip install --quiet --disable-pip-version-check --no-deps --requirement requirements.lock --editable .
# pip compiles what it copies, but not an editable checkout. Where Python may not cache, each command would do it again.
.venv/bin/python -m compileall -q app pipelines
echo "Compiling the kernels"
.venv/bin/python -m app.warm_up

if ! has_java; then
    [ -z "${GENORISK_JAVA:-}" ] || fail "GENORISK_JAVA is $GENORISK_JAVA, which is not Java 8 to 17. Correct or unset it."
    echo "Installing Java 17 for H2O"
    # conda-forge comes first because it changes nothing outside .venv.
    java_from_conda_forge || java_from_debian || true
    has_java || fail "H2O needs Java 8 to 17, and neither conda-forge (micromamba, mamba or conda) nor apt-get could \
install it. Install Java 17, set JAVA_HOME, and run make install again."
fi
echo "Installed. Try: make demo"
