splatkiln_test(results
  SOURCES camera_paths_test.cc evaluation_test.cc film_test.cc report_test.cc
  LIBRARIES splatkiln_results splatkiln_cpu splatkiln_train splatkiln_example_scene
            splatkiln_model_test_support)
add_dependencies(results_test splatkiln-lpips)
