add_executable(remedies_bench remedies_bench.cc)
target_link_libraries(remedies_bench PRIVATE splatkiln_core_cpu splatkiln_core_train splatkiln_cuda
            splatkiln_core_example splatkiln_core_capture_views
                      splatkiln_flaws splatkiln_core_remedies splatkiln_core_posing splatkiln_core_results_film
            splatkiln_core_results_report)
