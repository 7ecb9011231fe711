add_executable(remedies_bench remedies_bench.cc)
target_link_libraries(remedies_bench PRIVATE splatkiln_cpu splatkiln_cuda splatkiln_example_scene
                      splatkiln_flaws splatkiln_remedies splatkiln_results)
