# Without errno and traps, loops with square roots and conditions vectorise. No vector crosses the
# backend's boundary, so the warning about how they are passed does not apply.
add_compile_options($<$<CONFIG:Release>:-O3> -fno-math-errno -fno-trapping-math -Wno-psabi)
add_subdirectory(mesh)
add_subdirectory(posing)
# For EachLane. GCC vectorises no loop that chooses by a flag, so it must copy even long ones.
add_compile_options(-fopenmp-simd $<$<CXX_COMPILER_ID:GNU>:--param=max-unswitch-insns=1000>)
add_subdirectory(raster)
add_subdirectory(train)
splatkiln_folder(INCLUDES core/cpu/mesh core/cpu/posing core/cpu/train)
