add_executable(train_bench order_report.cc stage_report.cc train_bench.cc)
target_link_libraries(train_bench PRIVATE splatkiln_core_cpu splatkiln_core_train splatkiln_cuda
            splatkiln_core_model_formats splatkiln_core_capture_views opencv::imgproc)
