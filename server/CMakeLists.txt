find_package(PostgreSQL REQUIRED)
find_package(SQLite3 REQUIRED)

splatkiln_library(server
  SOURCES access.cc database.cc job_editor.cc jobs.cc metrics.cc postgres.cc scheduler.cc services.cc sqlite.cc
          storage.cc store.cc wakeups.cc
  PUBLIC splatkiln_proto splatkiln_telemetry
  PRIVATE PostgreSQL::PostgreSQL SQLite::SQLite3)

add_executable(splatkiln-server main.cc)
target_link_libraries(splatkiln-server PRIVATE splatkiln_server splatkiln_health_descriptor
                                               gRPC::grpc++_reflection absl::synchronization)
