#!/usr/bin/env bash
# Installed outside the checkout, the programs find each other and the systemd units are valid.
# shellcheck source=tests/deploy/support.sh
source "$(dirname "$0")/support.sh"

cmake --install "$build" --prefix prefix >install.log
PATH=$scratch/prefix/bin:/usr/bin:/bin

splatkiln-example-scene scene
splatkiln run scene -o result --resolution 4 --iterations 20
expect_model result/model.ply
protoc -I prefix/include -o /dev/null splatkiln/v1/jobs.proto
bash -ec 'source prefix/share/bash-completion/completions/splatkiln; complete -p splatkiln'
# shellcheck disable=SC2016 # zsh expands it.
HOME=$scratch zsh -fc 'source <(splatkiln completion zsh); [[ $_comps[splatkiln] ]]'

# systemd looks for programs only in the system's folders, and exits 0 after most complaints.
cd prefix/lib/systemd/system
sed -i "s|^ExecStart=|&$scratch/prefix/bin/|" ./*.service
complaints=$(systemd-analyze verify ./splatkiln-server.service ./splatkiln-worker@.service 2>&1)
[[ $complaints != *splatkiln* ]] || fail "$complaints"
