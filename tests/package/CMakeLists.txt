cmake_minimum_required(VERSION 3.13)
project(user C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(BTHREAD REQUIRED IMPORTED_TARGET bthread-uring)

add_executable(user user.c)
target_link_libraries(user PRIVATE PkgConfig::BTHREAD)
