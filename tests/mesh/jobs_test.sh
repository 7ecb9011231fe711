#!/usr/bin/env bash
# Meshes through the real programs: with training, later, and when none can be made.
# shellcheck source=tests/deploy/support.sh
source "$(dirname "$0")/../deploy/support.sh"

splatkiln-example-scene scene
quick=(--resolution 96 --iterations 150 --max-gaussians 8000)

# In an upright mesh, the ground about the objects lies a little below the origin, where y > 0.
ground_is_level() {
  awk '$1 == "v" && $2 ^ 2 + $4 ^ 2 > 4 && $2 ^ 2 + $4 ^ 2 < 9 { n++; level += $3 > 0.3 && $3 < 1 }
       END { exit !(level > 0.8 * n) }' "$1/mesh.obj" || fail "$1 is not upright"
}

splatkiln run scene -o out "${quick[@]}" --mesh --upright --mesh-triangles 3000 --mesh-formats ply
triangles=$(grep -c '^f ' out/mesh.obj)
((triangles > 2000 && triangles <= 3000)) || fail "$triangles triangles"
jq -e ".triangles == $triangles" out/metrics.json
grep -aq "^element face $triangles$" out/mesh.ply
grep -q 'alt="Textured, from above"' out/report.html
test ! -e out/mesh.stl
ground_is_level out

# Later, it is in the model's frame too.
refuses 'mesh.glb' splatkiln mesh out scene -o out
splatkiln mesh out scene -o out --resolution 96 --force
[[ -s out/model.ply && ! -e out/mesh.ply ]] || fail "--force replaced the wrong files"
ground_is_level out

splatkiln mesh out scene -o cut --resolution 96 --cut-out --mesh-formats stl
test -s cut/mesh.stl
awk -F '[ /]' '$1 == "f" { edges[$2, $4] = $4 SUBSEP $2; edges[$4, $6] = $6 SUBSEP $4; edges[$6, $2] = $2 SUBSEP $6 }
               $1 == "v" && $2 ^ 2 + $4 ^ 2 > 5 { exit 1 }
               END { for (edge in edges) if (!(edges[edge] in edges)) exit 1 }' cut/mesh.obj ||
  fail "the subject is open, or has its surroundings"

# A result that was cut out already is still known as one of its capture.
splatkiln run scene -o subject "${quick[@]}" --cut-out
splatkiln mesh subject scene -o subject --resolution 96

tiny_scene other
refuses 'does not line up' splatkiln mesh out other -o none
refuses 'Add --mesh' splatkiln run scene -o none --mesh-formats stl

# Masks that leave only one photo anything to see cost the mesh, and not the model.
mkdir other/masks
ffmpeg -v error -f lavfi -i color=black:s=32x24 -frames:v 8 other/masks/%d.png
splatkiln run other -o lone --iterations 5 --mesh
jq -e 'any(.warnings[]; startswith("No mesh: no two photos"))' lone/metrics.json
[[ -s lone/model.ply && ! -e lone/mesh.glb ]] || fail "the model was lost"

# A new model takes a later mesh of the old one with it, and leaves a user's own.
echo mine >subject/mesh.stl
splatkiln run scene -o subject --resolution 32 --iterations 5 --force
[[ -s subject/mesh.stl && ! -e subject/mesh.obj && ! -e subject/files-mesh.json ]] ||
  fail "--force removed the wrong meshes"

start_service
splatkiln mesh out scene -o served --resolution 96
ground_is_level served

# A job's result gives its mesh in its own frame too.
job=$(splatkiln submit scene "${quick[@]}" --upright)
splatkiln wait "$job"
splatkiln mesh "job:$job" scene -o by-id --resolution 96
ground_is_level by-id
