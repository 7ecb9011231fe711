splatkiln_library(remedies
  SOURCES calibrate.cc calibration_file.cc correction.cc depth_seeds.cc exposure.cc fitting.cc
          poses.cc stereo_points.cc transients.cc
  PUBLIC splatkiln_train ${OPENCV_CORE}
  PRIVATE splatkiln_scene nlohmann_json::nlohmann_json ${OPENCV_IMGPROC})
target_include_directories(splatkiln_remedies SYSTEM PUBLIC ${OPENCV_INCLUDE_DIR})
