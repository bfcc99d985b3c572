#!/bin/sh
# Make a private authority and one certificate that it signs, in a new folder: make-certificates.sh FOLDER
# Whoever holds key.pem can run any code on the cluster. The authority's key is discarded; to renew, run this again.
set -eu
mkdir "$1"
cd "$1"
umask 077
new_key() {
    openssl req -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -x509 -days 825 "$@" 2>/dev/null
}
new_key -subj "/CN=cyclicdask authority" -addext keyUsage=critical,keyCertSign -keyout ca-key.pem -out ca.pem
new_key -subj /CN=cyclicdask -CA ca.pem -CAkey ca-key.pem -addext basicConstraints=critical,CA:FALSE \
    -addext extendedKeyUsage=serverAuth,clientAuth -keyout key.pem -out cert.pem
rm ca-key.pem
chmod 644 ca.pem cert.pem
