#!/usr/bin/env bash
# A shared link shows in Chromium what the model's own page does, and answers a drag.
# shellcheck source=tests/deploy/support.sh
source "$(dirname "$0")/../deploy/support.sh"

browse() {
  mkdir "$2"
  node "$root/tests/results/browser/browse.js" "$1" "$2" 160 120 | tee "$2.log" |
    jq -e '.title == "scene" and .errors == []'
}

tiny_scene scene
SPLATKILN_HTTP_LISTEN=127.0.0.1:0 start_service
job=$(splatkiln submit scene --iterations 50)
splatkiln wait "$job"
splatkiln convert "output/scene-$job" scene.html
browse "$(splatkiln share "$job")" shared
browse "file://$PWD/scene.html" own
cmp {shared,own}/before.png
if cmp -s shared/{before,after}.png; then fail "the drag changed no pixel"; fi

# Levels of detail are streamed, by a link and by `view`.
job=$(splatkiln submit scene --iterations 50 --export lod)
splatkiln wait "$job"
browse "$(splatkiln share "$job")" streamed
jq -e '.requests | any(endswith("/0_0/sh0.webp"))' streamed.log
jq -e '.firstPictureBytes | . > 4e6 and . < 5e6' streamed.log # Nearly all of it is the viewer.
splatkiln view "job:$job" >address &
eventually test -s address
browse "$(<address)" viewed
cmp {streamed,viewed}/before.png
ffmpeg -i own/before.png -i streamed/before.png -lavfi psnr -f null - 2>&1 |
  grep -E 'average:([3-9][0-9]\.|inf)'
