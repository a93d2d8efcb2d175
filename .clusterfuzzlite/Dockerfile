# Older Ubuntu images lack Eigen 3.4 and nlohmann/json 3.11.
FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
RUN apt-get update && apt-get install -y --no-install-recommends \
    libeigen3-dev libmpfr-dev ninja-build nlohmann-json3-dev rapidjson-dev
COPY . $SRC/jacfuzz
COPY .clusterfuzzlite/build.sh $SRC/
WORKDIR $SRC/jacfuzz
