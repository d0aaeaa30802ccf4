"""PyOpenCL's arrays, reductions and scan, with its default settings."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
from pyopencl.scan import InclusiveScanKernel

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)

host = np.arange(100_000, dtype=np.int32) % 97
first = cl_array.to_device(queue, host)
second = 2 * first + first * first
wanted = 2 * host + host * host
assert (second.get() == wanted).all()

results = [cl_array.sum(second), cl_array.max(second), cl_array.dot(first, first)]
found = [int(result.get()) for result in results]
assert found == [wanted.sum(), wanted.max(), host.dot(host)]

InclusiveScanKernel(context, np.int32, "a+b", neutral="0")(first)
assert (first.get() == host.cumsum()).all()
print(*found, first.get()[-1])
