#!/usr/bin/env bash
# Fuzzes the capture parsers with libFuzzer, AddressSanitizer and UndefinedBehaviorSanitizer.
#
#   tests/capture/fuzz.sh                        a short run that is the same every time, as in CI
#   tests/capture/fuzz.sh -max_total_time=600    any other libFuzzer flags
#
# An input that fails is left in build/fuzz/.
set -euo pipefail
cd "$(dirname "$0")/../.."
[ $# -gt 0 ] || set -- -seed=1 -runs=50000

out=$PWD/build/fuzz
sources=(
  tests/capture/fuzz_target.cc core/example/project_files.cc
  core/capture/{capture,capture_files,code_pages,field_reader,lens,masks,photo_finder,readouts_file}.cc
  core/capture/readers/{colmap_model,colmap_project,conventions,point_ply,posed_files}.cc
  core/capture/readers/{json_fields,*_csv,*_json,*_xml}.cc core/capture/reconstruction.cc
  core/capture/writers/{colmap,transforms}_files.cc core/capture/views/pinhole_views.cc
  core/image/{color,exif,heic,metadata_blocks,photo_codec}.cc core/model/formats/ply_file.cc
  common/{child_process,files,mapped_file,parallel}.cc
)
read -ra libraries < <(pkg-config --libs absl_statusor absl_str_format libturbojpeg spng \
  libtiff-4 libwebp libwebpdemux libexif lcms2 pugixml absl_time tbb libutf8proc)

rm -rf "$out"/{corpus,empty}
mkdir -p "$out"/{corpus,empty}
cp tests/capture/fixtures/* "$out/corpus"
clang++ -std=c++20 -I. -gline-tables-only -fsanitize=fuzzer,address,undefined \
  -fno-sanitize-recover=all "${sources[@]}" -ltiffxx "${libraries[@]}" -o "$out/fuzz"
cd "$out/empty"
../fuzz ../corpus -artifact_prefix="$out/" -max_len=4096 -timeout=10 -malloc_limit_mb=256 \
  -verbosity=0 -print_final_stats=1 "$@"
