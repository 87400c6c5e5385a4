cmake_minimum_required(VERSION 3.21)
project(tiny LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
Python_add_library(tiny MODULE WITH_SOABI tiny.cpp)
install(TARGETS tiny DESTINATION .)

# As a stub generator does, this imports what was just built.
add_custom_command(TARGET tiny POST_BUILD VERBATIM
  COMMAND ${Python_EXECUTABLE} -c "import tiny; open('tiny.pyi', 'w').write(f'# {tiny.answer()}')")
install(FILES ${CMAKE_BINARY_DIR}/tiny.pyi DESTINATION .)
