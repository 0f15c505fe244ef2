#!/bin/sh
# Usage: generate.sh OUTPUT
# Compiles kernels.cu with the CUDA 12.9 toolkit in the folder that TWTEST_CUDA names.
set -eu
nvcc=${TWTEST_CUDA:?set it to the folder of a CUDA 12.9 toolkit}/bin/nvcc
ptx=$("$nvcc" -ptx -arch=compute_70 -Wno-deprecated-gpu-targets \
  -fmad=false -ftz=false -prec-div=true -o /dev/stdout kernels.cu)

# A driver refuses PTX of a later version than its own. These kernels use nothing that is
# newer than 7.0, which came with CUDA 11.0; ptxas checks that.
{
  echo '// Code generated from kernels.cu by generate.sh. DO NOT EDIT.'
  printf '%s\n' "$ptx" | sed -e 's|[[:space:]]*//.*||' -e '/^[[:space:]]*$/d' -e 's/^\.version .*/.version 7.0/'
} >"$1"
