splatkiln_library(small_scene SOURCES small_scene.cc PUBLIC splatkiln_core_example
            splatkiln_core_capture_views)

splatkiln_test(backend
  SOURCES conformance.cc quality_test.cc features_test.cc render_test.cc step_test.cc session_test.cc
          fusion_test.cc surface_test.cc tile_kernels_test.cc
  LIBRARIES splatkiln_core_cpu splatkiln_core_train splatkiln_cuda splatkiln_reference
            splatkiln_mesh_truth splatkiln_small_scene TBB::tbb)
set_source_files_properties(tile_kernels_test.cc PROPERTIES COMPILE_OPTIONS "-fopenmp-simd")
