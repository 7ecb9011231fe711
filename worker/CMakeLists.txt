splatkiln_folder(
  INCLUDES common/telemetry core/blocks core/capture/inspect core/cpu core/mesh core/posing core/remedies
           core/results/budget core/results/scale
           core/results/film core/results/report cuda proto
  PRIVATE nlohmann_json::nlohmann_json)
add_subdirectory(kinds)

add_executable(splatkiln-worker main.cc)
target_link_libraries(splatkiln-worker PRIVATE splatkiln_worker_kinds)
add_dependencies(splatkiln-worker splatkiln-lpips)
