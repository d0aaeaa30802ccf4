#!/bin/sh
# Exports a picture with darktable-cli on the OpenCL device named in $1, and prints its checksum.
set -eu

# darktable passes over a CPU, unless its settings already know that device.
device=$(printf %s "$1" | tr -cd '[:alnum:]' | tr '[:upper:]' '[:lower:]')
settings="cldevice_v4_$device=0 1000 0 16 16 128 0 0 0.1 0.0"

cd "$HOME"
{ printf 'P6\n256 256\n255\n' && seq 100000 | head -c 196608; } >in.ppm
rm -f out.pfm
darktable-cli in.ppm out.pfm --core -d opencl --conf opencl=TRUE --conf "$settings" >log 2>&1
grep -q 'opencl is AVAILABLE' log || { cat log >&2 && exit 1; }
cksum <out.pfm
