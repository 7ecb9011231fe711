pkg_check_modules(spng REQUIRED IMPORTED_TARGET spng)
add_executable(train_bench stage_report.cc surface_report.cc train_bench.cc)
target_link_libraries(train_bench PRIVATE splatkiln_core_cpu splatkiln_core_train splatkiln_cuda
            splatkiln_core_model_formats splatkiln_core_capture_views splatkiln_core_results
            opencv::imgproc PkgConfig::spng)
