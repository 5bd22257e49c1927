cmake_minimum_required(VERSION 3.20)
project(widemargin LANGUAGES CXX)

option(WIDEMARGIN_WERROR "Treat compiler warnings as errors" OFF)
set(WIDEMARGIN_SANITIZE "" CACHE STRING "The sanitizers to build with, as -fsanitize names them")
set(WIDEMARGIN_INSTRUCTION_SETS baseline avx2 avx512
    CACHE STRING "The builds of the core to make, where the architecture has them")

if(MSVC)
  message(FATAL_ERROR "widemargin needs GCC or Clang. On Windows, install it under WSL.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
             ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

# nanobind uses stderr without this header, and under the stable ABI with libc++ nothing brings it.
add_compile_options("SHELL:-include cstdio")

function(add_extension name)
  # nanobind optimises for size unless told otherwise, and ignores STABLE_ABI before Python 3.12.
  nanobind_add_module(${name} STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${ARGN})
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wshadow -Wconversion
                         $<$<BOOL:${WIDEMARGIN_WERROR}>:-Werror>)
  # & and | on comparisons are deliberate: they avoid branches that cannot be predicted.
  target_compile_options(${name} PRIVATE
                         $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-bitwise-instead-of-logical>)
  if(WIDEMARGIN_SANITIZE)
    set(sanitizers -fsanitize=${WIDEMARGIN_SANITIZE} -fno-sanitize-recover=all)
    target_compile_options(${name} PRIVATE -O2 -g1 -fno-omit-frame-pointer ${sanitizers})
    target_compile_definitions(${name} PRIVATE WM_SANITIZE _GLIBCXX_ASSERTIONS)
    target_link_options(${name} PRIVATE ${sanitizers})
  endif()
  install(TARGETS ${name} LIBRARY DESTINATION widemargin/_native)
endfunction()

file(GLOB core_sources CONFIGURE_DEPENDS native/*/*.cpp)
# Most of a small file's time goes on the standard headers, so each folder is compiled as one. The
# tiles are large, and are better compiled side by side.
foreach(source IN LISTS core_sources)
  if(NOT source MATCHES "/(dense|sparse)\\.cpp$")
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endif()
endforeach()

# The whole core is built once for each instruction set, as a module of its own. Linked together,
# the builds would share inline functions, and a wide one could run on a processor that lacks it.
function(add_core instruction_set vector_bytes)
  if(NOT instruction_set IN_LIST WIDEMARGIN_INSTRUCTION_SETS)
    return()
  endif()
  set(name core_${instruction_set})
  add_extension(${name} ${core_sources})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # GCC takes the joined files for headers, and so objects to their private types.
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  target_include_directories(${name} PRIVATE native)
  # nanobind tells classes apart by name, so each build gets a namespace of its own.
  target_compile_definitions(${name} PRIVATE
    wm=wm_${instruction_set} WM_MODULE=${name} WM_VECTOR_BYTES=${vector_bytes})
  target_compile_options(${name} PRIVATE -fno-math-errno ${ARGN})
  # With "fast", Clang fuses the same formula differently in different loops, and a row's value
  # would depend on its batch. Before version 14, GCC fuses nothing with "on".
  target_compile_options(${name} PRIVATE -ffp-contract=$<IF:$<CXX_COMPILER_ID:GNU>,fast,on>)
  # Without this, GCC undoes the interleaving that hides the latency of exp.
  target_compile_options(${name} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)
  target_link_libraries(${name} PRIVATE Threads::Threads)
endfunction()

add_extension(processor native/processor.cpp)
add_extension(libsvm_text native/libsvm_text.cpp)
add_core(baseline 16)

# Asked of the compiler, because the target need not be the machine that builds.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" WIDEMARGIN_X86)
if(WIDEMARGIN_X86)
  target_compile_definitions(processor PRIVATE WM_HAS_X86_BUILDS)
  add_core(avx2 32 -mavx2 -mfma)
  add_core(avx512 64 -mavx2 -mfma -mavx512f -mavx512dq -mavx512vl)
endif()
