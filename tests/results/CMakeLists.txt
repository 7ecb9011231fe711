splatkiln_test(results
  SOURCES camera_paths_test.cc evaluation_test.cc film_test.cc report_test.cc
  LIBRARIES splatkiln_core_results_export splatkiln_core_results_film splatkiln_core_results_report splatkiln_core_cpu
            splatkiln_core_train splatkiln_core_example splatkiln_core_capture_views
            splatkiln_model_test_support)
add_dependencies(results_test splatkiln-lpips)

splatkiln_test(export
  SOURCES convert_test.cc viewer_test.cc
  LIBRARIES splatkiln_core_results_export splatkiln_core_image splatkiln_model_test_support)

splatkiln_test(result_commands
  SOURCES commands_test.cc
  LIBRARIES splatkiln_test_cluster nlohmann_json::nlohmann_json)
add_dependencies(result_commands_test splatkiln splatkiln-server splatkiln-worker scripted-worker)

splatkiln_test(arranging
  SOURCES arranging_test.cc
  LIBRARIES splatkiln_test_cluster splatkiln_core_posing splatkiln_core_results_scale
            nlohmann_json::nlohmann_json)
add_dependencies(arranging_test splatkiln splatkiln-server splatkiln-worker)

foreach(test export_test result_commands_test)
  target_compile_definitions(${test} PRIVATE
    SPLATKILN_BROWSE="${CMAKE_CURRENT_SOURCE_DIR}/browser/browse.js")
endforeach()
