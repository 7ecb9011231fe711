# Always built, so that it is compiled and linted where CUDA is installed too.
splatkiln_library(without_cuda SOURCES without_cuda.cc PUBLIC splatkiln_train)

include(CheckLanguage)
if(SPLATKILN_CUDA)
  check_language(CUDA)
endif()
if(NOT SPLATKILN_CUDA OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "Building without the CUDA backend")
  add_library(splatkiln_cuda ALIAS splatkiln_without_cuda)
  return()
endif()

# Releases run on every card since Turing. Name one architecture, or `native`, to build faster.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75 80-real 86-real 89-real 90-real 100-real 120 CACHE STRING "")
endif()
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

splatkiln_library(cuda
  SOURCES backend.cu bin.cu blend_backward.cu blend_forward.cu compare.cu device_model.cu loss.cu
          photo_cache.cu project.cu raster_memory.cu refine.cu runtime.cu session.cu sort.cu
          transfer.cu update.cu
  PUBLIC splatkiln_train
  PRIVATE CUDA::cudart_static)
# CMake 3.25.1 and older cannot ask nvcc for C++20 themselves.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
target_compile_options(splatkiln_cuda PRIVATE --use_fast_math -lineinfo)
