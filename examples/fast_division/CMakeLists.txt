cmake_minimum_required(VERSION 3.26)
project(fast_division LANGUAGES C)

find_package(Python REQUIRED COMPONENTS Interpreter)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import tapeflow as tf; print(tf.sysconfig.get_include())"
  OUTPUT_VARIABLE tapeflow_include OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

add_library(fast_division MODULE src/fast_division.c)
target_include_directories(fast_division PRIVATE "${tapeflow_include}")
# One name on every platform, and not one that Python would take for an extension module.
set_target_properties(fast_division PROPERTIES PREFIX "" SUFFIX ".plugin")
install(TARGETS fast_division LIBRARY DESTINATION fast_division)
