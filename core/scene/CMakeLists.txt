find_package(PkgConfig REQUIRED)
pkg_check_modules(photo_formats REQUIRED IMPORTED_TARGET libturbojpeg spng libtiff-4 libwebp libexif)
pkg_check_modules(scene_files REQUIRED IMPORTED_TARGET libutf8proc libarchive)

# Only libopencv-dev has a CMake package, and it pulls in every module.
find_path(OPENCV_INCLUDE_DIR opencv2/imgproc.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(OPENCV_CORE opencv_core REQUIRED)
find_library(OPENCV_IMGPROC opencv_imgproc REQUIRED)

splatkiln_library(photo
  SOURCES photo_codec.cc
  PUBLIC splatkiln_common splatkiln_math
  PRIVATE tiffxx PkgConfig::photo_formats)

splatkiln_library(scene
  SOURCES build_scene.cc capture.cc capture_files.cc colmap_model.cc colmap_project.cc diagnosis.cc
          field_reader.cc lens.cc load_scene.cc parallel.cc photo_finder.cc photo_ops.cc
          photo_quality.cc pinhole_views.cc point_ply.cc read_capture.cc transforms_json.cc
          view_batches.cc view_cutter.cc
          # Preparing
          bare_photos.cc external_tool.cc find_poses.cc prepare_capture.cc prepared_cache.cc
          unpack_archive.cc video_frames.cc
          # Inspecting
          capture_picture.cc inspect_capture.cc inspection_report.cc
  PUBLIC splatkiln_photo splatkiln_model
  PRIVATE splatkiln_program nlohmann_json::nlohmann_json PkgConfig::scene_files
          ${OPENCV_IMGPROC} ${OPENCV_CORE})
target_include_directories(splatkiln_scene SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})

splatkiln_library(example_scene
  SOURCES example/example_scene.cc example/project_files.cc example/ray_tracer.cc
  PUBLIC splatkiln_scene)

add_executable(splatkiln-example-scene example/main.cc)
target_link_libraries(splatkiln-example-scene PRIVATE splatkiln_example_scene)
