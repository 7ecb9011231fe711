find_package(PkgConfig REQUIRED)
pkg_check_modules(photo_formats REQUIRED IMPORTED_TARGET libturbojpeg spng libtiff-4 libwebp libexif)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

# Only libopencv-dev has a CMake package, and it pulls in every module.
find_path(OPENCV_INCLUDE_DIR opencv2/imgproc.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(OPENCV_CORE opencv_core REQUIRED)
find_library(OPENCV_IMGPROC opencv_imgproc REQUIRED)

splatkiln_library(photo
  SOURCES photo_codec.cc
  PUBLIC splatkiln_common splatkiln_math
  PRIVATE tiffxx PkgConfig::photo_formats)

splatkiln_library(scene
  SOURCES capture.cc capture_files.cc colmap_model.cc colmap_project.cc field_reader.cc lens.cc
          load_scene.cc parallel.cc photo_finder.cc photo_ops.cc pinhole_views.cc point_ply.cc
          read_capture.cc transforms_json.cc view_batches.cc
  PUBLIC splatkiln_photo splatkiln_model
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::utf8proc ${OPENCV_IMGPROC} ${OPENCV_CORE})
target_include_directories(splatkiln_scene SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})

splatkiln_library(example_scene
  SOURCES example/example_scene.cc example/project_files.cc example/ray_tracer.cc
  PUBLIC splatkiln_scene)

add_executable(splatkiln-example-scene example/main.cc)
target_link_libraries(splatkiln-example-scene PRIVATE splatkiln_example_scene)
