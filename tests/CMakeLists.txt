find_package(GTest CONFIG REQUIRED)

stitch_precompile(test LIBRARIES GTest::gmock HEADERS <gmock/gmock.h>)

add_library(test_support STATIC support/support.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC stitch_config GTest::gmock GTest::gtest_main)

# stitch_tests(NAME dependency...): the program test_NAME, from the *_test.cpp in and below this folder.
# Each is one CTest test, since its cases share warm processes; scripts/test shows the skipped ones.
function(stitch_tests name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE test_support ${ARGN})
  stitch_use_precompiled(test_${name} test)
  add_test(NAME ${name} COMMAND test_${name} --gtest_brief=1)
endfunction()

file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/share/tests SYMBOLIC)
foreach(layer IN LISTS STITCH_LAYERS)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
  endif()
endforeach()
