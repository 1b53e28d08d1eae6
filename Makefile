# Each target sets up what it needs in a virtual environment of its own (.venv-*).
PYTHON ?= python3
RACE ?= --shapes 20
PEERS = jax onnx onnxruntime torch scikit-learn matplotlib
DEBIAN_PEERS = libfann2 dataset-fashion-mnist
COMPILED := setup.py pyproject.toml $(shell find mlpcore -name '*.pyx' -o -name '*.px[di]' -o -name '*.h')
UNPACKED = $(CURDIR)/.venv-race/debian

.PHONY: help demo test lint bench scaling sweep race sanitize tsan newest portability windows wine cross workflow dist clean
.NOTPARALLEL:

help:  ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 14

demo: .venv-demo/ready  ## Build, and learn handwritten digits
	.venv-demo/bin/mlpcore demo

test: .venv-test/ready  ## Run the tests (TESTS="tests/core -x" narrows them)
	.venv-test/bin/python -m pytest -n auto --maxprocesses 4 --dist worksteal $(TESTS)

lint: .venv-test/ready  ## Check style and types
	.venv-test/bin/ruff check
	.venv-test/bin/ruff format --check
	PATH=".venv-test/bin:$$PATH" cython-lint $(filter %.pyx %.pxd %.pxi,$(COMPILED))
	.venv-test/bin/mypy

bench: .venv-demo/ready  ## Time calculate, train and recall against plain NumPy
	.venv-demo/bin/python -m benchmarks.bench

scaling: .venv-demo/ready  ## Check that the speed holds on long, wide, large and crowded runs
	.venv-demo/bin/python -m benchmarks.scaling

sweep: .venv-test/ready  ## Time each command and public function
	.venv-test/bin/python -m benchmarks.sweep

race: .venv-race/ready  ## Install the peers and race them (RACE=--help lists the options)
	LD_LIBRARY_PATH="$(UNPACKED)/usr/lib/$$(cc -print-multiarch)$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}" \
	MLPCORE_FASHION_MNIST="$${MLPCORE_FASHION_MNIST:-$(UNPACKED)/usr/share/datasets/fashion-mnist}" \
	.venv-race/bin/python -m benchmarks.race --json .venv-race/race.json --chart .venv-race/speed.png $(RACE)

sanitize: .venv-tools/ready  ## Test under AddressSanitizer and UndefinedBehaviorSanitizer
	bash .ci/builds sanitize

tsan: .venv-tools/ready  ## Test the threads under ThreadSanitizer
	bash .ci/builds tsan

newest: .venv-tools/ready  ## Test Python 3.15, and Python without the GIL
	bash .ci/builds newest

windows: .venv-tools/ready  ## Build the Windows wheel, and test it under Wine
	bash .ci/builds windows

wine: .venv-demo/ready  ## After `make windows`, time training under Wine against Linux
	.venv-demo/bin/python -m benchmarks.wine

cross: .venv-tools/ready  ## Compile for both Mac processors and for musl
	bash .ci/builds macos musl

workflow: .venv-tools/ready  ## Check the release workflow and cibuildwheel's settings
	bash .ci/builds workflow

portability: .venv-tools/ready  ## Test Clang, plain C, a CPU without AVX, and ARM
	bash .ci/builds clang plain no_avx arm

dist: .venv-tools/ready  ## Build the sdist and a manylinux wheel, and run the wheel's demo
	bash .ci/builds dist

clean:  ## Remove the environments and all that was built
	rm -rf .venv-* build dist *.egg-info
	find mlpcore \( -name '*.so' -o -name '*.c' \) -delete

.venv-demo/ready: $(COMPILED)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -e .
	touch $@

.venv-test/ready: $(COMPILED)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -e ".[dev]"
	touch $@

# Debian's packages are unpacked into the environment, which needs no root. Elsewhere they show as missing.
.venv-race/ready: $(COMPILED)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -e . $(PEERS)
	$(@D)/bin/pip install --no-deps openvino  # its only other dependency is a telemetry package
	-cd $(@D) && apt-get download $(DEBIAN_PEERS) && for file in *.deb; do dpkg -x $$file debian; done
	touch $@

.venv-tools/ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install auditwheel build Cython hypothesis numpy patchelf pillow py-rattler pytest pytest-xdist \
		scipy setuptools tqdm "$$(grep -o 'ziglang==[0-9.]*' pyproject.toml)"
	touch $@
