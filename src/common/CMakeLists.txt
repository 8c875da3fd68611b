stitch_library(common)
target_link_libraries(stitch_common PRIVATE spdlog::spdlog OpenSSL::Crypto CURL::libcurl ${CMAKE_DL_LIBS})
set_source_files_properties(resources.cpp PROPERTIES COMPILE_DEFINITIONS STITCH_PYTHON="${STITCH_PYTHON}")
