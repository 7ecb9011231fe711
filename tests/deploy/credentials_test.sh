#!/usr/bin/env bash
# Generated credentials admit a worker and a client, and survive a second start.
# shellcheck source=tests/deploy/support.sh
source "$(dirname "$0")/support.sh"

splatkiln-credentials 'the keys' server 192.0.2.7
cp -r 'the keys' before
splatkiln-credentials 'the keys' server
diff -r before 'the keys'
[[ -z $(find 'the keys' -perm /077) ]] || fail "others can read the credentials"
openssl x509 -in before/server/tls.crt -noout -ext subjectAltName |
  grep 'DNS:server, IP Address:192.0.2.7'
if splatkiln-credentials other server:7420; then fail "a port was taken for a host"; fi

export SPLATKILN_TLS_CA=before/worker/ca.crt SPLATKILN_TOKEN_FILE=before/worker/token
SPLATKILN_TOKENS=before/server/tokens SPLATKILN_TLS_SERVER_CERT=before/server/tls.crt \
  SPLATKILN_TLS_SERVER_KEY=before/server/tls.key start_service
if splatkiln list; then fail "the workers' token lists jobs"; fi

export SPLATKILN_TLS_CA=before/client/ca.crt SPLATKILN_TOKEN_FILE=before/client/token
worker_is_listed() { splatkiln workers --json | grep '"cpu"'; }
eventually worker_is_listed
