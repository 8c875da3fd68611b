# lib/stitch is laid out like the build folder. bin/stitch finds PyTorch, which may lie elsewhere than at the build.
set(home lib/stitch)
set(programs stitch stitch-worker stitch_jail)
set(torch_users stitch_census stitch_runtime)
if(STITCH_TRAINER)
  list(APPEND programs stitch_trainer_library)
  list(APPEND torch_users stitch_trainer_library)
endif()
# A path that is rewritten at installation gets an empty entry as padding, which means the working folder.
set_target_properties(${programs} stitch_census stitch_runtime PROPERTIES
  INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
# The link path leaves out folders inside the checkout, where .venv lies.
set_target_properties(${torch_users} PROPERTIES INSTALL_RPATH ${torch_dir}/lib)
install(TARGETS ${programs} DESTINATION ${home})
install(TARGETS stitch_census stitch_runtime DESTINATION ${home}/runtime)
install(DIRECTORY ${PROJECT_BINARY_DIR}/runtime DESTINATION ${home} PATTERN *.so EXCLUDE)
# share is laid out like a checkout that has been built, so that the manual's commands work in it.
install(DIRECTORY bench configs data docs python DESTINATION ${home}/share PATTERN __pycache__ EXCLUDE)
install(DIRECTORY scripts/cluster scripts/tiny_policy DESTINATION ${home}/share/scripts USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE)
install(PROGRAMS scripts/quickstart scripts/proxy DESTINATION ${home}/share/scripts)
install(FILES README.md CHANGELOG.md requirements.txt DESTINATION ${home}/share)

execute_process(
  COMMAND ${STITCH_PYTHON} -c
          "import importlib.metadata as m, sys; print(m.version('torch'), '%d.%d' % sys.version_info[:2], sep=';')"
  OUTPUT_VARIABLE versions OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
list(POP_FRONT versions torch_version python_version)
function(stitch_launcher folder name way_home program)
  configure_file(cmake/stitch.in launchers/${folder}/${name} @ONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/launchers/${folder}/${name} DESTINATION ${folder})
endfunction()
stitch_launcher(bin stitch ../${home} "$home/stitch")
stitch_launcher(${home}/share/build stitch ../.. "$home/stitch")
stitch_launcher(${home}/share/build python ../.. "$python")

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME stitch)
set(CPACK_PACKAGE_CONTACT Stitch)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Trains a language model to write fast and correct CUDA")
set(CPACK_PACKAGE_FILE_NAME stitch-${PROJECT_VERSION})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "g++, python3-dev, python3-venv")
include(CPack)
