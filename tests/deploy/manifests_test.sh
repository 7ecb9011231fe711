#!/usr/bin/env bash
# Compose accepts its file, and a real Kubernetes API server the manifests.
# shellcheck source=tests/deploy/support.sh
source "$(dirname "$0")/support.sh"

skip_without docker-compose kubectl kube-apiserver etcd

workers() {
  docker-compose -f "$root/deploy/compose/compose.yaml" "$@" config --services | grep worker
}
[[ $(workers) == worker-gpu0 ]] || fail "by default, Compose starts: $(workers)"
[[ $(workers --profile cpu) == worker-cpu ]] || fail "the CPU profile starts another worker"

splatkiln-credentials credentials splatkiln
echo "$(<credentials/client/token),admin,admin,system:masters" >users.csv
port=$(/usr/bin/python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
etcd --listen-client-urls unix://etcd:1 --advertise-client-urls unix://etcd:1 \
  --listen-peer-urls unix://etcd:2 &>etcd.log &
kube-apiserver --etcd-servers unix://etcd:1 --cert-dir . --token-auth-file users.csv \
  --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" \
  --endpoint-reconciler-type none --service-account-issuer https://localhost \
  --tls-cert-file credentials/server/tls.crt --tls-private-key-file credentials/server/tls.key \
  --service-account-key-file credentials/server/tls.crt \
  --service-account-signing-key-file credentials/server/tls.key &>apiserver.log &
kube() {
  kubectl --kubeconfig /dev/null --cache-dir cache --server "https://127.0.0.1:$port" \
    --certificate-authority credentials/client/ca.crt --token "$(<credentials/client/token)" \
    --warnings-as-errors "$@"
}
is_ready() { kube get --raw /readyz &>waiting.log; }
eventually is_ready

kube create namespace splatkiln
kube label namespace splatkiln pod-security.kubernetes.io/warn=restricted
kube -n splatkiln create secret generic splatkiln-server --from-file credentials/server
kube -n splatkiln create secret generic splatkiln-worker --from-file credentials/worker
kube apply --validate=strict -k "$root/deploy/kubernetes"
