cmake_minimum_required(VERSION 3.24)
project(splatkiln VERSION 0.2.0 LANGUAGES C CXX)

option(SPLATKILN_TESTS "Build the tests and benchmarks" ON)
option(SPLATKILN_WERROR "Treat compiler warnings as errors" OFF)
option(SPLATKILN_CUDA "Build the CUDA backend where the CUDA Toolkit is installed" ON)

include(cmake/compiler.cmake)
include(cmake/opencv.cmake)
include(cmake/targets.cmake)

find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(spdlog REQUIRED)
find_package(TBB REQUIRED)

# From the bottom up: a folder may include only what comes before it.
foreach(folder common core/math core/math/features core/image core/model core/capture core/example core/backend
               core/posing core/recipe core/train core/blocks core/cpu core/mesh core/results core/remedies cuda
               proto server worker client)
  add_subdirectory(${folder})
endforeach()

include(cmake/packaging.cmake)

if(SPLATKILN_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  include(GoogleTest)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
