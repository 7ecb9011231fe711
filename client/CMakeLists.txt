splatkiln_library(client
  SOURCES inspect_command.cc
          client.cc commands.cc display.cc interrupt.cc job_commands.cc list_commands.cc private_service.cc
          model_commands.cc run_commands.cc run_job.cc transfer.cc
  PUBLIC splatkiln_proto
  PRIVATE splatkiln_model nlohmann_json::nlohmann_json)

add_executable(splatkiln main.cc)
target_link_libraries(splatkiln PRIVATE splatkiln_client)
