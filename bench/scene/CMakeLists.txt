find_package(benchmark REQUIRED)
add_executable(scene_bench scene_bench.cc)
target_link_libraries(scene_bench PRIVATE splatkiln_example_scene benchmark::benchmark)

add_executable(input_quality_bench input_quality_bench.cc)
target_link_libraries(input_quality_bench PRIVATE splatkiln_example_scene splatkiln_cpu splatkiln_cuda
                                                  splatkiln_remedies splatkiln_results splatkiln_program)
