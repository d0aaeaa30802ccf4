//! A real app: Debian's PyOpenCL, with its default settings.

use crate::runs::{Runs, counts};
use crate::support::{Finish, Lab, Runtime, layer};

/// Debian's packages are for Debian's Python.
const PYTHON: &str = "/usr/bin/python3";

const SCRIPT: &str = "\
import numpy, pyopencl, pyopencl.array
queue = pyopencl.CommandQueue(pyopencl.Context(pyopencl.get_platforms()[0].get_devices()))
numbers = pyopencl.array.to_device(queue, numpy.arange(5, dtype=numpy.int32))
print((numbers * numbers).get())
";
const SQUARES: &str = "[ 0  1  4  9 16]\n";

#[test]
fn arrays_hit_even_past_pyopencls_own_cache_and_its_random_suffix() {
    let lab = Lab::new(Runtime::Pocl);
    let runs = Runs::of(&lab, PYTHON, |python| python.args(["-c", SCRIPT]));
    let runs = runs.agree().print(SQUARES).count([1, 0, 0]);
    assert_eq!(counts(&runs.cold), [0, 1, 0]);

    // Set by hand, the layer gets the source with the suffix whenever PyOpenCL's cache misses.
    let by_hand = (lab.command(PYTHON).args(["-c", SCRIPT]))
        .env("HOME", lab.path(""))
        .env("OPENCL_LAYERS", layer())
        .env("CLSTASH_LOG", "info")
        .run();
    assert_eq!(by_hand.stdout, SQUARES);
    assert!(by_hand.stderr.contains("hit"), "{by_hand:#?}");
    assert_eq!(lab.entries().len(), 1);
}
