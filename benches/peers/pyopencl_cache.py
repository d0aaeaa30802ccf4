"""One start of a program through PyOpenCL's cache, which lives under $XDG_CACHE_HOME.

peer.rs describes the arguments and the output.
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
        cl._cl._Program = self

    def step_aside(self) -> None:
        cl._cl._Program = self.create

    def __call__(self, context: cl.Context, *inputs: object) -> object:
        is_source = len(inputs) == 1
        self.compiled |= is_source
        if is_source and (seed := os.environ.get("PEER_SEED")):
            return self.create(context, context.devices, [Path(seed).read_bytes()])
        return self.create(context, *inputs)


def main(file: str, folder: str, *launch: str) -> None:
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    interposer = Interposer()

    started = perf_counter()
    program = cl.Program(context, Path(file).read_text()).build(["-I", folder])
    seconds = perf_counter() - started
    interposer.step_aside()

    if launch:
        seconds += first_launch(context, program, *launch)
    print(seconds * 1e3, "compiled" if interposer.compiled else "loaded")


def first_launch(context: cl.Context, program: cl.Program, *launch: str) -> float:
    """Gives the seconds that it took. Making a kernel generates Python code, which is not timed."""
    name, items, group, output = launch
    queue = cl.CommandQueue(context)
    values = bytearray(4 * int(items))
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
    kernel = cl.Kernel(program, name)

    started = perf_counter()
    kernel.set_arg(0, buffer)
    cl.enqueue_nd_range_kernel(queue, kernel, (int(items),), (int(group),)).wait()
    seconds = perf_counter() - started

    cl.enqueue_copy(queue, values, buffer)
    Path(output).write_bytes(values)
    return seconds


if __name__ == "__main__":
    main(*sys.argv[1:])
