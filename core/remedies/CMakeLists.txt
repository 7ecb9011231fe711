splatkiln_library(remedies
  SOURCES calibrate.cc correction.cc exposure.cc fitting.cc poses.cc transients.cc
  PUBLIC splatkiln_train
  PRIVATE splatkiln_scene ${OPENCV_IMGPROC} ${OPENCV_CORE})
target_include_directories(splatkiln_remedies SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})
