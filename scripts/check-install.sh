#!/usr/bin/env bash
# Installs genorisk as a user would, outside the checkout, and runs the main job there: no lock, no torch, no tests.
# Usage: scripts/check-install.sh [wheel] [git]. The wheel is of the working tree, and the git URL of HEAD.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-$checkout/.venv/bin/python}
work=$(mktemp -d)
service=

stop_service() {
    [ -z "$service" ] || { kill "$service" && wait "$service"; } || true
    service=
}
trap 'stop_service; rm -rf "$work"' EXIT

fail() {
    echo "Error: $*" >&2
    exit 1
}

install_from() {
    # Its dependencies stay, which spares a second source their download.
    pip uninstall --quiet --yes genorisk 2>/dev/null
    case $1 in
        wheel)
            pip wheel --quiet --no-deps --wheel-dir "$work/dist" "$checkout"
            pip install --quiet --no-compile "$work"/dist/*.whl
            ;;
        git) pip install --quiet --no-compile "git+file://$checkout" ;;
        *) fail "the sources are wheel and git, not $1." ;;
    esac
}

check_files() {
    local packages file
    packages=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
    git -C "$checkout" ls-files app pipelines | while read -r file; do
        [ -f "$packages/$file" ] || fail "$file was not installed."
    done
}

check_commands() {
    genorisk simulate --samples 500 --variants 1000 --causal 4 --heritability 0.8 --out example
    genorisk run example/cohort --out results
    python -c 'import json; assert json.load(open("results/metrics.json"))["verdict"]["code"] == "adds"'
    genorisk predict results/model.zip example/cohort --explain 3 --out scores
}

check_service() {
    local url=
    genorisk serve --host 127.0.0.1 --port 0 >announced.txt &
    service=$!
    until [ -n "$url" ]; do
        sleep 0.2
        kill -0 "$service" || fail "the service did not start."
        url=$(sed -n 's|^Web page: *\(.*\)/$|\1|p' announced.txt)
    done
    for path in "" static/main.js docs v1/recipes/auto; do
        curl --fail --silent --show-error --noproxy '*' --max-time 120 --output /dev/null "$url/$path"
    done
    genorisk run example/cohort --recipe linear --server "$url" --out served
    stop_service
}

unset PYTHONPATH "${!GENORISK_@}"
if [ -x "$checkout/.venv/java/bin/java" ]; then
    export GENORISK_JAVA=$checkout/.venv/java/bin/java
fi
export PIP_DISABLE_PIP_VERSION_CHECK=1
"$python" -m venv "$work/environment"
PATH=$work/environment/bin:$PATH

for source in "${@:-wheel}"; do
    echo "Installing from $source"
    cd "$(mktemp -d -p "$work")"
    install_from "$source"
    check_files
    check_commands
    check_service
    echo "Installed from $source, genorisk trains, scores and serves ($SECONDS s so far)."
done
