.PHONY: bench-fleet demo test test-slow test-s3 test-spirv test-mesa test-pocl7 test-cuda-loader test-differential
.PHONY: differential-rusticl differential-pocl differential-pocl7 differential-intel differential-memory differential-packages
.PHONY: test-sycl test-pypi-pocl test-on test-gpu test-windows test-arm test-packages test-root package wheel

# Starts a kernel with no cache, from a plain binary and with clstash, side by side, and then an app
# after an upgrade of its driver.
demo:
	scripts/install-packages build
	scripts/demo

# These repeat a fault many times, crowd processes together, or run an outside suite.
SLOW = crowds:: piglit:: corpus:: encodings:: every_spelling_of_an_include a_process_stopped_while_storing \
	death_in_the_middle_of_a_first_store five_hundred_variants a_full_cache_does_not_make

# Installs what the tests need, and runs all but the slow ones on PoCL and Rusticl.
test:
	scripts/install-packages build test
	cargo test --locked --workspace --all-features --no-fail-fast -- $(SLOW:%=--skip %)

# The slow tests, and those that need a small download. Needs micromamba.
test-slow: test-s3 test-spirv test-cuda-loader
	cargo test --locked --workspace --all-features --no-fail-fast --tests -- $(SLOW)

# The S3 tests, against SeaweedFS. Needs micromamba.
test-s3:
	scripts/install-packages build test
	cargo test --locked --workspace --all-features --test remote -- --ignored s3::

# 64 nodes race to teach nginx and SeaweedFS 20 shapes, and a remote is timed near and far. Needs micromamba.
bench-fleet:
	scripts/install-packages build test
	cargo bench --locked --bench remote

# The SPIR-V tests, on PoCL 7. Needs micromamba.
test-spirv:
	scripts/test-on pocl7 --ignored spirv
	TEST_ICD=$$(scripts/fetch pocl7)/etc/OpenCL/vendors/pocl.icd \
	  cargo test --locked --workspace --all-features --test ahead -- --ignored spirv

# A SYCL program and Intel's extension functions, on Intel's CPU runtime. Needs micromamba.
test-sycl:
	scripts/install-packages build test
	cargo test --locked --workspace --all-features --test layer -- --ignored extensions::

# The tests that hold on any driver, and the differential test, on Debian 13's Mesa.
test-mesa: export TEST_ICD = /etc/OpenCL/vendors/rusticl.icd
test-mesa: differential-packages
	scripts/test-on mesa
	scripts/test-on mesa --ignored spirv
	TMPDIR=/dev/shm cargo test --config "target.'cfg(unix)'.runner='$(CURDIR)/scripts/with-mesa'" \
	  --locked --workspace --all-features --test guest -- --ignored --nocapture differential::as_installed

# The tests of entries that grow on PoCL 7, and of the layer folder of its newer loader. Needs micromamba.
test-pocl7:
	scripts/install-packages build test
	TEST_ICD=$$(scripts/fetch pocl7)/etc/OpenCL/vendors/pocl.icd \
	  cargo test --locked --workspace --all-features --test growing -- --include-ignored
	cargo test --locked --workspace --all-features --test layer -- --ignored uses_the_folder

# The tests of setuid programs, other users' homes and memory limits. Needs root, and changes only a
# private /etc and a cgroup of its own.
test-root:
	scripts/install-packages build test
	cargo test --locked --workspace --all-features --test layer -- --ignored setuid
	cargo test --locked --workspace --all-features --test ahead -- --ignored under_a_limit

# The PoCL 3.0 that `pip install "pyopencl[pocl]"` gives. It runs only on CPUs that its LLVM knows.
test-pypi-pocl:
	scripts/install-packages build test
	cargo test --locked --workspace --all-features --test operating -- --ignored pip_installs

# The tests under the CUDA toolkit's loader, which needs no GPU. Needs micromamba.
test-cuda-loader:
	scripts/install-packages build test
	cargo test --locked --workspace --all-features --test guest cuda_loader -- --ignored

# 10,000 generated sequences each on Rusticl, PoCL 3 and PoCL 7, 1,000 on Intel's CPU runtime, and
# some under valgrind. It takes over an hour of one core, and its parts can
# run side by side. Needs micromamba.
test-differential: differential-rusticl differential-pocl differential-pocl7 differential-intel differential-memory
DIFFERENTIAL = TMPDIR=/dev/shm cargo test --locked --workspace --all-features --test guest -- \
	--ignored --nocapture --test-threads 1
differential-rusticl differential-pocl: differential-%: differential-packages
	TEST_ICD=/etc/OpenCL/vendors/$*.icd $(DIFFERENTIAL) differential::many differential::as_installed
differential-pocl7: differential-packages
	TEST_ICD=$$(scripts/fetch pocl7)/etc/OpenCL/vendors/pocl.icd \
	  $(DIFFERENTIAL) differential::many differential::as_installed differential::a_few_on_pocl_7
differential-intel: differential-packages
	TEST_ICD=$$(echo $$(scripts/fetch intel)/etc/OpenCL/vendors/*.icd) SEQUENCES=$${SEQUENCES:-1000} \
	  $(DIFFERENTIAL) differential::as_installed differential::a_few_on_intel
differential-memory: differential-packages
	$(DIFFERENTIAL) differential::under_a_memory_checker
differential-packages:
	scripts/install-packages build test memory

# The tests that hold on any driver, on RUNTIME: pocl7, mesa, intel, nvidia or a vendor file.
test-on:
	scripts/test-on $(RUNTIME)

# Those tests on an NVIDIA GPU, and the checks of its native code.
test-gpu:
	scripts/test-on nvidia --include-ignored --skip spirv --skip sycl
	TEST_ICD=$(CURDIR)/target/nvidia.icd cargo test --locked --workspace --all-features --test ahead -- --ignored nvidia

# The tests that are not about Unix, built for Windows and run under Wine. Needs micromamba.
test-windows:
	scripts/test-windows

# The main tests, built for 64-bit ARM and run under qemu-user. Needs micromamba.
test-arm:
	scripts/test-arm

# The tarball's C API and the wheel as installed, with Jupyter and pyvkfft from PyPI.
test-packages: wheel
	scripts/install-packages test
	scripts/package
	scripts/test-packages

# A .deb, a tarball and a zip for Windows, in target/dist. The zip needs micromamba.
package:
	scripts/install-packages build
	scripts/package
	scripts/package-windows

# The Python wheel, in target/dist.
wheel:
	scripts/install-packages build wheel
	scripts/wheel
