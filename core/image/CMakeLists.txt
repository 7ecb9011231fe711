pkg_check_modules(photo_formats REQUIRED IMPORTED_TARGET libturbojpeg spng libtiff-4 libwebp
                  libwebpdemux libexif lcms2)
pkg_check_modules(heif REQUIRED libheif)  # Only its header: it is loaded when it is needed.
pkg_check_modules(pugixml REQUIRED IMPORTED_TARGET GLOBAL pugixml)
splatkiln_folder(
  INCLUDES common core/math
  PRIVATE tiffxx PkgConfig::photo_formats PkgConfig::pugixml ${CMAKE_DL_LIBS} opencv::imgproc)
# Without traps, loops with conditions vectorise.
set_source_files_properties(photo_ops.cc PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
