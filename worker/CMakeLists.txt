splatkiln_library(worker
  SOURCES inspect.cc
          checkpoints.cc device.cc job.cc job_kinds.cc metrics.cc metrics_json.cc reconstruct.cc
          scene_input.cc worker.cc worker_main.cc
          model_jobs.cc remedies.cc training_outputs.cc
  PUBLIC splatkiln_proto splatkiln_telemetry splatkiln_checkpoint_file splatkiln_results
         splatkiln_scene
  PRIVATE splatkiln_cpu splatkiln_cuda splatkiln_remedies nlohmann_json::nlohmann_json)

add_executable(splatkiln-worker main.cc)
target_link_libraries(splatkiln-worker PRIVATE splatkiln_worker)
add_dependencies(splatkiln-worker splatkiln-lpips)
