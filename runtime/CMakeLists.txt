cmake_minimum_required(VERSION 3.26)
project(tapeflow LANGUAGES CXX)

option(TAPEFLOW_WERROR "Treat warnings as errors" OFF)
option(TAPEFLOW_TEST_KERNELS "Also build the AVX-512 source for AVX2, to test it on any CPU" OFF)
option(TAPEFLOW_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "tapeflow's kernels use the vector extensions of GCC and Clang. "
                      "On Windows, install clang-cl and set CMAKE_GENERATOR_TOOLSET=ClangCL.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Files are compiled in batches, as reading the standard headers takes longer than most of them.
# So names in unnamed namespaces must be unique within a folder.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 7)

if(MSVC)
  # With the C++ library linked in, the wheel needs no msvcp140.dll, whose copies differ in age.
  # The C library stays that of Windows, so that plugins and Python share one heap with the module.
  set(CMAKE_MSVC_RUNTIME_LIBRARY MultiThreaded)
  add_link_options(/NODEFAULTLIB:libucrt.lib /DEFAULTLIB:ucrt.lib)
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Takes flags in GCC's spelling, which clang-cl accepts behind a prefix.
function(add_flags target)
  set(flags ${ARGN})
  if(MSVC)
    list(TRANSFORM flags PREPEND "/clang:")
  endif()
  target_compile_options(${target} PRIVATE ${flags})
endfunction()

function(configure target)
  target_include_directories(${target} PRIVATE native)
  # Only explicit FMAs are fused, so that results do not hang on the compiler's choices.
  add_flags(${target} -O2 -ftree-vectorize -Wall -Wextra -ffp-contract=off -fno-math-errno
            -ffunction-sections -fdata-sections "-ffile-prefix-map=${CMAKE_SOURCE_DIR}=.")
  if(TAPEFLOW_WERROR)
    add_flags(${target} -Werror)
  endif()
  if(TAPEFLOW_SANITIZE)
    target_compile_definitions(${target} PRIVATE TAPEFLOW_SANITIZE)
    add_flags(${target} -O1 -g1 -fsanitize=address,undefined,float-cast-overflow
              -fno-sanitize-recover=all)
  endif()
endfunction()

function(add_layer name)
  add_library(${name} OBJECT ${ARGN})
  configure(${name})
  target_link_libraries(_native PRIVATE ${name})
endfunction()

function(add_isa name vector_bytes vector_registers)
  add_layer(${name} native/kernels/simd/table.cpp)
  target_compile_definitions(${name} PRIVATE TAPEFLOW_ISA=${name}
    TAPEFLOW_VECTOR_BYTES=${vector_bytes} TAPEFLOW_VECTOR_REGISTERS=${vector_registers})
  add_flags(${name} ${ARGN})
  target_compile_definitions(kernels PRIVATE TAPEFLOW_HAS_${name})
endfunction()

file(GLOB bindings CONFIGURE_DEPENDS native/bindings/*.cpp)
file(GLOB core CONFIGURE_DEPENDS native/core/*.cpp)
file(GLOB executor CONFIGURE_DEPENDS native/executor/*.cpp)
file(GLOB kernels CONFIGURE_DEPENDS native/kernels/*.cpp native/kernels/linalg/*.cpp)
file(GLOB ops CONFIGURE_DEPENDS native/ops/*.cpp)

if(TAPEFLOW_SANITIZE)
  set(keep_symbols NOSTRIP)
endif()
nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${keep_symbols} ${bindings})
configure(_native)
target_compile_definitions(_native PRIVATE "TAPEFLOW_VERSION=\"${SKBUILD_PROJECT_VERSION_FULL}\"")
target_link_libraries(_native PRIVATE Threads::Threads)

# Under the stable ABI, Python.h leaves out stdio.h, which nanobind counts on with libc++.
if(TARGET nanobind-static-abi3 AND NOT MSVC)
  foreach(target nanobind-static-abi3 _native)
    target_compile_options(${target} PRIVATE "SHELL:-include Python.h" "SHELL:-include stdio.h")
  endforeach()
endif()

add_layer(core ${core})
set_source_files_properties(native/core/parking.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS "$<$<NOT:$<PLATFORM_ID:Windows>>:-fno-exceptions>")
add_layer(kernels ${kernels})
add_layer(ops ${ops})
add_layer(executor ${executor})

set(processor "${CMAKE_SYSTEM_PROCESSOR}")
if(CMAKE_OSX_ARCHITECTURES)
  set(processor "${CMAKE_OSX_ARCHITECTURES}")
endif()
add_isa(baseline 16 16)
if(processor MATCHES "^(x86_64|AMD64|amd64)$")
  # Feature flags rather than -march, whose names differ between compilers.
  set(avx2 -mavx2 -mfma)
  add_isa(avx2 32 16 ${avx2})
  add_isa(avx512 64 32 ${avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl)
  if(TAPEFLOW_TEST_KERNELS)
    add_isa(avx512_on_avx2 64 32 ${avx2} -O1 -Wno-psabi)
  endif()
elseif(processor MATCHES "^(aarch64|arm64|ARM64)$")
  add_isa(neon 16 32 -DTAPEFLOW_NEON_FMA)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # A C++ library that is linked in must not lend its symbols to other extensions.
  target_link_options(_native PRIVATE "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map")
endif()
if(TAPEFLOW_SANITIZE)
  target_link_options(_native PRIVATE -fsanitize=address,undefined)
endif()

install(TARGETS _native LIBRARY DESTINATION tapeflow)
install(DIRECTORY include/ DESTINATION tapeflow/include OPTIONAL)
