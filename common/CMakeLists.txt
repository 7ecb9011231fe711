splatkiln_library(common
  SOURCES atomic_file.cc child_process.cc files.cc programs.cc sync_files.cc
  PUBLIC absl::status absl::statusor absl::strings absl::str_format absl::span absl::function_ref
         absl::cleanup absl::cord absl::time Threads::Threads)

# What the three programs share, and core/ has no use for.
find_package(CLI11 REQUIRED)
find_package(OpenSSL REQUIRED)
splatkiln_library(program
  SOURCES flags.cc sha256.cc stop_signal.cc text.cc
  PUBLIC splatkiln_common
  PRIVATE CLI11::CLI11 OpenSSL::Crypto absl::random_random nlohmann_json::nlohmann_json)
target_compile_definitions(splatkiln_program PUBLIC SPLATKILN_VERSION="${PROJECT_VERSION}")
target_compile_options(splatkiln_program PRIVATE -O1)

# Logs and metrics of the server and the worker.
find_package(prometheus-cpp REQUIRED)
splatkiln_library(telemetry
  SOURCES logging.cc metrics_endpoint.cc
  PUBLIC splatkiln_program prometheus-cpp::core
  PRIVATE prometheus-cpp::pull spdlog::spdlog nlohmann_json::nlohmann_json)
target_compile_options(splatkiln_telemetry PRIVATE -O1)
