splatkiln_folder(INCLUDES core/backend)
target_compile_definitions(splatkiln_core_cpu_raster PRIVATE TILE_KERNELS=kPlainTileKernels)

# Compiles blend_tile.cc once more, for wider vectors. Optimised always, as its inlining must happen.
function(add_tile_kernels name)
  add_library(splatkiln_tiles_${name} OBJECT blend_tile.cc)
  target_compile_definitions(splatkiln_tiles_${name} PRIVATE TILE_KERNELS=k${name}TileKernels)
  target_compile_options(splatkiln_tiles_${name} PRIVATE -O3 -mavx2 -mfma -mbmi ${ARGN})
  target_sources(splatkiln_core_cpu_raster PRIVATE $<TARGET_OBJECTS:splatkiln_tiles_${name}>)
endfunction()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_tile_kernels(Avx2)
  add_tile_kernels(Avx512 -mavx512dq -mavx512vl)
endif()
