splatkiln_library(results
  SOURCES advice.cc camera_paths.cc cameras_json.cc chart.cc evaluation.cc fed_program.cc film.cc
          pictures.cc report.cc report_page.cc
  PUBLIC splatkiln_model
  PRIVATE splatkiln_photo nlohmann_json::nlohmann_json)

find_library(OPENCV_DNN opencv_dnn REQUIRED)
add_executable(splatkiln-lpips lpips_main.cc)
target_link_libraries(splatkiln-lpips PRIVATE ${OPENCV_DNN} ${OPENCV_CORE})
target_include_directories(splatkiln-lpips SYSTEM PRIVATE ${OPENCV_INCLUDE_DIR})
