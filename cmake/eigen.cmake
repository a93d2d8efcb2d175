# A request for 3.4 would refuse Eigen 5, and some of its releases understand no range.
find_package(Eigen3 REQUIRED NO_MODULE)
if(Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "jacfuzz needs Eigen 3.4 or later, and found ${Eigen3_VERSION}.")
endif()
