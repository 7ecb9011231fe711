find_package(benchmark REQUIRED)
add_executable(scene_bench scene_bench.cc)
target_link_libraries(scene_bench PRIVATE splatkiln_example_scene benchmark::benchmark)
