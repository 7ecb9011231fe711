splatkiln_folder(INCLUDES core/capture/readers PRIVATE opencv::imgproc)
# Without traps, loops with conditions vectorise.
set_source_files_properties(view_cutter.cc PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
