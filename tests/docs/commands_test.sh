#!/usr/bin/env bash
# Runs the commands in a page's code blocks, on a generated scene and a server of the test's own.
#
#   commands_test.sh BUILD PAGE
# shellcheck source=tests/deploy/support.sh
source "$(dirname "$0")/../deploy/support.sh"

page=$root/docs/$2.md
[[ $2 != README ]] || page=$root/README.md
# shellcheck disable=SC2016 # The backticks are Markdown's.
sed -n '/^```/,/^```/p' "$page" | sed -z 's/ \\\n */ /g' >unused

# shown REGEX [SED OPTION]... runs the lines that match. The edits fill in their placeholders.
shown() {
  local lines
  lines=$(grep -E "$1" unused) || fail "$page shows no command like $1"
  sed -i -E "\\@$1@d" unused
  lines=$(sed -E -e '' "${@:2}" <<<"$lines")
  echo "$lines"
  eval "$lines"
}

# Keeps the work small: later flags win.
splatkiln() {
  case "$*" in
    run* | submit*) command splatkiln "$@" --resolution 8 --iterations "${steps-20}" ;;
    render*--orbit*) command splatkiln "$@" --frames 2 ;;
    *) command splatkiln "$@" ;;
  esac
}

start_tls_service() {
  splatkiln-credentials keys localhost
  SPLATKILN_TOKENS=keys/server/tokens SPLATKILN_TLS_SERVER_CERT=keys/server/tls.crt \
    SPLATKILN_TLS_SERVER_KEY=keys/server/tls.key SPLATKILN_TLS_CA=keys/worker/ca.crt \
    SPLATKILN_TOKEN_FILE=keys/worker/token start_service
}

# Runs the page's server and then its worker in the background, on free loopback ports.
shown_service() {
  export SPLATKILN_METRICS_LISTEN=off
  rm -f server.log
  shown "$1" -e 's|/srv/||g' -e 's|$| --listen 127.0.0.1:0 \&>server.log \&|'
  SPLATKILN_SERVER=localhost:$(logged_port server.log 'listening on 127.0.0.1:')
  export SPLATKILN_SERVER
  shown "$2" -e "s|kiln.example.com:7420|$SPLATKILN_SERVER|" -e "s|\.\.\.|${worker_token-}|" \
    -e 's| *#.*||' -e 's|$| \&>worker.log \&|'
}

mkdir captures
splatkiln-example-scene captures/garden
ln -s captures/garden garden

case $2 in
  README)
    cp -r captures/garden/images photos
    shown '^build/bin/splatkiln run ' -e 's|^build/bin/||'
    expect_model out/model.ply
    shown '^build/bin/splatkiln view ' -e 's| *#.*| >address \&|; s|^build/bin/|command |'
    eventually test -s address
    no_proxy='*' curl --fail --silent "$(cat address)" | cmp - out/model.html
    test -s out/report.html
    ;;
  api)
    skip_without grpcurl
    SPLATKILN_DATA_ROOT=captures start_service
    small='"options": {"resolution": 8, "iterations": 20}, &'
    shown SubmitJobs -e "s|127.0.0.1:7420|$SPLATKILN_SERVER|; s|\"inputs\"|$small|"
    job=$(splatkiln list --json | jq -r .id)
    shown WatchJob -e "s|127.0.0.1:7420|$SPLATKILN_SERVER|; s|JOB|$job|" | grep SUCCEEDED
    grpcurl -plaintext "$SPLATKILN_SERVER" grpc.health.v1.Health/Check | grep '"SERVING"'
    ;;
  viewing)
    shown '^splatkiln (run|convert|inspect) '
    shown '^splatkiln view ' -e 's| *#.*| >address \&|; s|^|command |'
    eventually test -s address
    no_proxy='*' curl --fail --silent "$(cat address)" | cmp - out/model.html
    test -s lod/viewer.html
    jq -e '.scale != 1' metric/placement.json
    test -s small/model.html
    grep -q '"background":\[1.0,1.0,1.0\]' table.html
    ;;
  web)
    (cd captures && zip -qr ../garden.zip garden)
    shown '^openssl '
    shown '^python3 ' -e "s|examples|$root/&|; s|8000|0|" -e 's|$| >notices 2>receiver.log \&|'
    sed -i "s|:7422|:0|; s|:8000|:$(logged_port receiver.log 'listening on port ')|" unused
    shown_service '^splatkiln-server ' '^splatkiln-worker'
    shown '^splatkiln submit '
    eventually grep -q SUCCEEDED notices
    link=$(shown '^splatkiln share ' -e "s|JOB|$(cut -d' ' -f1 notices)|" | tail -1)
    no_proxy='*' shown '^curl ' -e "s|LINK/|$link|"
    cmp model.spz splatkiln-output/garden-*/model.spz
    ;;
  command-line)
    ln -s garden my-capture
    shown '^splatkiln run '
    expect_model out/model.ply
    cp -r captures/garden captures/yard
    start_service
    shown '^splatkiln (submit|wait|fetch) '
    expect_model results/garden-*/model.ply
    expect_model results/yard-*/model.ply
    ;;
  deploying)
    start_tls_service
    mv keys/client splatkiln-keys
    rm garden
    HOME=$scratch
    shown '^export |^splatkiln run ' -e "s|localhost:7420|$SPLATKILN_SERVER|"
    expect_model garden/model.ply
    ;;
  inputs)
    shown '^splatkiln inspect ' -e 's|SCENE|garden|; s|[][]||g'
    test -s DIR/cameras.png
    ;;
  posing)
    mkdir photos
    cp garden/images/00?.png photos
    cp -r photos more-photos
    cp garden/images/01[01].png more-photos
    shown '^splatkiln (run|pose) '
    jq -e '.posing | .kept == 10 and .posed == 12' grown/metrics.json
    shown '^splatkiln inspect ' | grep '10 found, 10 posed'
    expect_model out/model.ply
    cmp {out,poses}/sparse/0/cameras.bin
    ;;
  large-captures)
    ln -s garden survey
    shown '^splatkiln run '
    test -s out/lod/lod-meta.json
    start_service
    job=$(shown '^splatkiln submit ' | tail -1)
    splatkiln wait --json "$job" | jq -e '.metrics.blocks > 1'
    ;;
  meshes)
    steps=150 shown '^splatkiln run '
    shown '^splatkiln mesh ' -e 's| *#.*| --resolution 8|'
    for file in out/mesh.glb out/mesh.obj table/mesh.stl; do test -s "$file"; done
    ;;
  model-formats)
    shown '^splatkiln '
    for file in out/model.sog out/model.spz web.sog; do test -s "$file"; done
    ;;
  operating)
    shown_service '^splatkiln-server --output-dir' '^splatkiln-worker --device'
    shown '^splatkiln submit ' -e 's|/srv/||'
    splatkiln wait "$(splatkiln list --json | jq -r .id)"
    expect_model splatkiln/garden-*/model.ply

    splatkiln-credentials keys localhost
    cp keys/server/tls.key server.key
    tee server.pem <keys/server/tls.crt >ca.pem
    shown '>> tokens$'
    worker_token=$(awk '$1 == "worker" { print $3 }' tokens)
    shown_service '^splatkiln-server --listen' '^SPLATKILN_TOKEN='
    SPLATKILN_TOKEN=$(awk '$1 == "client" { print $3 }' tokens) \
      splatkiln run garden -o out --tls-ca ca.pem
    expect_model out/model.ply
    # These two are outlines. tests/service runs several servers on PostgreSQL.
    sed -i '/example\.com.* \.\.\.$/d' unused
    ;;
  outputs)
    start_service
    steps=1000000 shown '^splatkiln submit '
    job=$(splatkiln list --json | jq -r .id)
    has_snapshot() { compgen -G "output/.splatkiln/jobs/$job/*/*/point_cloud/*/point_cloud.ply"; }
    eventually has_snapshot
    shown '^splatkiln logs ' -e "s|JOB|$job|" | grep 'step 1000: .* dB PSNR, .* SSIM$'
    shown '^splatkiln fetch ' -e "s|JOB|$job|"
    test -s so-far/preview.jpg
    cp so-far/point_cloud/*/point_cloud.ply other.ply
    splatkiln cancel "$job"

    splatkiln run garden -o out
    # tests/results has the network that --lpips takes.
    shown '^splatkiln eval ' -e 's|\[--lpips [^]]*\]||; s|MODEL SCENE|out garden|; s|[][]||g'
    jq -e '.psnr > 10' DIR/metrics.json
    shown '^splatkiln render '
    for file in views/frames.json film/color.mp4 maps/depth/*.npy; do test -s "$file"; done
    ;;
esac

if grep -E '^(build/bin/)?(splatkiln|grpcurl)' unused; then fail "no test runs these lines"; fi
