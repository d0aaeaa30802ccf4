"""Finds the edges of a disc in a small picture. It is an ordinary PyOpenCL app.

docs/tutorial.md puts it through clstash, of which it knows nothing.
"""

from pathlib import Path

import numpy as np
import pyopencl as cl

FOLDER = Path(__file__).resolve().parent
SIZE = 256

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)

y, x = np.mgrid[:SIZE, :SIZE] - SIZE // 2
picture = (x * x + y * y < 80 * 80).astype(np.float32)
before = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=picture)
after = cl.Buffer(context, cl.mem_flags.READ_WRITE, picture.nbytes)

for step in ["blur", "outline"]:
    source = (FOLDER / f"{step}.cl").read_text()
    program = cl.Program(context, source).build(["-I", str(FOLDER)])
    cl.Kernel(program, step)(queue, picture.shape, (8, 8), before, after)
    before, after = after, before

cl.enqueue_copy(queue, picture, before)
print(f"{int(picture.sum())} pixels are on an edge")
