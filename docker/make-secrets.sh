#!/bin/sh
# Makes the secrets of docker-compose.yml that do not exist yet.
set -eu
cd "$(dirname "$0")/.."

# Compose mounts each file as it is, and the containers' users are not its owner. So the files are readable by all,
# and the folder keeps this machine's other users out.
mkdir -p secrets
chmod 700 secrets
for name in GENORISK_DATABASE_PASSWORD GENORISK_H2O_PASSWORD GENORISK_TOKENS; do
    if [ ! -s "secrets/$name" ]; then
        { od -A n -N 32 -t x1 -v /dev/urandom | tr -d ' \n' && echo; } >"secrets/$name"
        echo "Made secrets/$name"
    fi
    chmod 644 "secrets/$name"
done
