#!/bin/sh
# Plays the golden vectors to the reference RTL. Put your own sources in its place.
set -eu
cd "$(dirname "$0")"
hdl=../../../hdl
ibgold vectors build/vectors --device $hdl/ibgold.toml --force
# shellcheck disable=SC2046
iverilog -g2012 -s vector_bench -o build/bench.vvp $(sed "s,^,$hdl/," $hdl/files.f) vector_bench.v
vvp build/bench.vvp +vectors=build/vectors
