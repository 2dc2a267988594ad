cmake_minimum_required(VERSION 3.18)
project(writerid_fast LANGUAGES CXX)

set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(_crop kernels/crop/crop.cpp)
target_compile_features(_crop PRIVATE cxx_std_17)
install(TARGETS _crop LIBRARY DESTINATION writerid_fast/kernels/crop)
