"""One start of an app through PyOpenCL's cache, which lives under $XDG_CACHE_HOME.

contender.rs describes the arguments and the output.
"""

import os
import sys
from pathlib import Path
from time import perf_counter

import pyopencl as cl  # type: ignore[import-not-found, import-untyped, unused-ignore]

# PyOpenCL would import this at the first build, on the clock.
import pyopencl.cache  # type: ignore[import-not-found, import-untyped, unused-ignore]


class Interposer:
    """Stands between PyOpenCL and the driver, to notice a miss and to answer it with the seed."""

    def __init__(self) -> None:
        self.compiled = False
        self.create = cl._cl._Program
        self.file = Path()

    def build(self, context: cl.Context, file: Path, folder: str) -> cl.Program:
        self.file = file
        cl._cl._Program = self
        program = cl.Program(context, file.read_text()).build(["-I", folder])
        cl._cl._Program = self.create
        return program

    def __call__(self, context: cl.Context, *inputs: object) -> object:
        is_source = len(inputs) == 1
        self.compiled |= is_source
        if is_source and (seeds := os.environ.get("PEER_SEEDS")):
            seed = Path(seeds, self.file.stem).read_bytes()
            return self.create(context, context.devices, [seed])
        return self.create(context, *inputs)


def main(files: str, folder: str, *launch: str) -> None:
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    if launch:
        name, items, group, output = launch
        queue = cl.CommandQueue(context)
        values = bytearray(4 * int(items))
        buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    interposer = Interposer()

    started = perf_counter()
    programs = [
        interposer.build(context, Path(own), folder) for own in files.split(":")
    ]
    if launch:
        kernel = cl.Kernel(programs[-1], name)
        kernel.set_arg(0, buffer)
        cl.enqueue_nd_range_kernel(queue, kernel, (int(items),), (int(group),)).wait()
    seconds = perf_counter() - started
    print(seconds * 1e3, "compiled" if interposer.compiled else "loaded")

    if launch:
        cl.enqueue_copy(queue, values, buffer)
        Path(output).write_bytes(values)


if __name__ == "__main__":
    main(*sys.argv[1:])
