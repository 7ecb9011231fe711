find_package(meshoptimizer REQUIRED)
add_compile_options(-fno-math-errno)
splatkiln_folder(
  INCLUDES core/backend core/model/formats
  PRIVATE absl::flat_hash_map absl::flat_hash_set meshoptimizer::meshoptimizer
          nlohmann_json::nlohmann_json TBB::tbb)
