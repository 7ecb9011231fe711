splatkiln_library(mesh_truth SOURCES audit.cc truth.cc PUBLIC splatkiln_core_mesh
                  splatkiln_core_example PRIVATE absl::flat_hash_map absl::flat_hash_set)

splatkiln_test(mesh
  SOURCES files_test.cc shape_test.cc world_test.cc
  LIBRARIES splatkiln_core_cpu_mesh splatkiln_mesh_truth splatkiln_model_test_support TBB::tbb)
target_compile_definitions(mesh_test PRIVATE
  SPLATKILN_READERS="${PROJECT_SOURCE_DIR}/tests/model/readers")

add_test(NAME Mesh.jobs COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/jobs_test.sh ${PROJECT_BINARY_DIR})
set_tests_properties(Mesh.jobs PROPERTIES TIMEOUT 600)
