pkg_check_modules(spng REQUIRED IMPORTED_TARGET spng)
splatkiln_library(flaws SOURCES example_depths.cc flaws.cc
  PUBLIC splatkiln_core_example splatkiln_core_capture_views splatkiln_core_remedies
  PRIVATE PkgConfig::spng)

splatkiln_test(remedies
  SOURCES depth_test.cc fits_test.cc given_poses_test.cc looks_test.cc
          released_calibration_test.cc
  LIBRARIES splatkiln_core_cpu splatkiln_core_train splatkiln_flaws splatkiln_model_test_support
            splatkiln_core_remedies splatkiln_core_posing splatkiln_core_results_evaluate
            nlohmann_json::nlohmann_json)

splatkiln_test(remedy_jobs SOURCES job_test.cc
  LIBRARIES splatkiln_core_posing splatkiln_flaws splatkiln_test_cluster nlohmann_json::nlohmann_json)
add_dependencies(remedy_jobs_test splatkiln splatkiln-server splatkiln-worker scripted-worker)
