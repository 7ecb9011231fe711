add_executable(export_bench export_bench.cc)
target_link_libraries(export_bench PRIVATE splatkiln_core_results_export)
target_compile_definitions(export_bench PRIVATE
  SPLATKILN_READERS="${PROJECT_SOURCE_DIR}/tests/model/readers")
