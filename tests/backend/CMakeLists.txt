splatkiln_library(small_scene SOURCES small_scene.cc PUBLIC splatkiln_example_scene)

splatkiln_test(backend
  SOURCES conformance.cc render_test.cc step_test.cc session_test.cc
  LIBRARIES splatkiln_cpu splatkiln_cuda splatkiln_reference splatkiln_small_scene TBB::tbb)
