# Each target makes the virtual environments that it needs, under .venvs.
PYTHON ?= python3
# MXNet needs Python 3.12 or older, and NumPy 1.23 needs 3.11 or older.
MXNET_PYTHON ?= $(shell for python in $(PYTHON) python3.11 python3.10 python3.9; do \
	$$python -c 'import sys; sys.exit(sys.version_info >= (3, 12))' 2>/dev/null \
	&& echo $$python && exit; done; echo $(PYTHON))
MUTATIONS ?= 100000
RECIPES ?= 10000
# For the CPU build, set PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu
TORCH ?= torch==2.13.0
TORCHVISION ?= torch==2.14.1 torchvision==0.29.1 timm

MXNET := $(CURDIR)/.venvs/mxnet/bin
NEWEST := $(CURDIR)/.venvs/newest/bin
VISION := $(CURDIR)/.venvs/torchvision/bin
PACKAGING := setup.cfg setup.py pyproject.toml

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
# libstdc++ comes first too, or AddressSanitizer cannot pass on OpenCV's exceptions.
SANITIZED = cd build/sanitized && PYTHONPATH=$$PWD PYTHONMALLOC=malloc \
	ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=8 \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so.6)" \
	$(NEWEST)/python

# Builds a copy in build/$(1), with the compiler flags $(2).
define sanitized_copy
	sh tools/system_packages.sh
	rm -rf build/$(1) && mkdir -p build/$(1)
	cp -R gluon_records tests tools docs README.md $(PACKAGING) build/$(1)
	cd build/$(1) && GLUON_RECORDS_NATIVE=1 CC=gcc LDFLAGS='$(2)' \
		CFLAGS='$(2) -fno-wrapv -g -Wall -Wextra -Werror' \
		$(NEWEST)/python setup.py -q build_ext --inplace --force
endef

.DEFAULT_GOAL := demo
include $(wildcard tools/make/*.mk)

.PHONY: test test-mxnet test-torch test-vision test-device lint
.PHONY: sanitize race fuzz extension servers clean

# The environments are made first, since making one builds the extension again.
test: lint extension servers .venvs/torchvision/ready
	$(MAKE) -j2 test-torch test-mxnet test-vision fuzz MUTATIONS=4000 RECIPES=500

test-mxnet: extension servers
	$(MXNET)/python -c 'import gluon_records.gluon'
	$(MXNET)/python -m pytest -q -m 'not install'

test-torch: extension servers
	$(NEWEST)/python -m pytest -q

# In an environment of its own, because torchvision needs PyTorch's CUDA build.
test-vision: test-device
	$(VISION)/python -c 'import timm'
	$(VISION)/python -m pytest -q tests/transforms/foreign
	$(VISION)/python -m pytest -q tests/compatibility tests/test_docs.py tests/test_tools.py \
		-k 'torchvision or recipes'

test-device: extension .venvs/torchvision/ready
	$(VISION)/python -c 'import torchvision.io, torchcodec.decoders'
	$(VISION)/python -m pytest -q tests/torch/test_device.py tests/test_docs.py -k 'device or gpu'

lint: .venvs/newest/ready
	$(NEWEST)/ruff check .
	$(NEWEST)/ruff format --check .
	$(NEWEST)/mypy

sanitize: fuzz race servers
	$(SANITIZED) -m pytest -q -m 'not install'

# The decoders report every damaged file on stderr, so that is shown only after a failure.
fuzz: extension
	$(call sanitized_copy,sanitized,$(SANITIZERS))
	$(SANITIZED) -m tests.native.parity $(RECIPES)
	$(SANITIZED) -m tests.fuzz $(MUTATIONS) 2>fuzz.log || { tail -n 80 fuzz.log; false; }

# ThreadSanitizer needs addresses that are not randomised, and no thread of BLAS.
race: .venvs/newest/ready
	$(call sanitized_copy,race,-fsanitize=thread)
	cd build/race && PYTHONPATH=$$PWD OPENBLAS_NUM_THREADS=1 TSAN_OPTIONS=halt_on_error=1 \
		setarch -R env LD_PRELOAD="$$(gcc -print-file-name=libtsan.so)" \
		$(NEWEST)/python -m tests.native.races

# MinIO and nginx, for the tests of URLs and for `bench ARGS="--work remote"`.
servers:
	sh tools/test_servers.sh

# Unlike an installation, this fails if the extension cannot be built.
extension: .venvs/mxnet/ready .venvs/newest/ready
	sh tools/system_packages.sh
	GLUON_RECORDS_NATIVE=1 $(MXNET)/python setup.py -q build_ext --inplace
	GLUON_RECORDS_NATIVE=1 $(NEWEST)/python setup.py -q build_ext --inplace

.venvs/mxnet/ready: $(PACKAGING)
	@$(MXNET_PYTHON) -c 'import sys; sys.exit(sys.version_info >= (3, 13) and \
		"MXNet needs Python 3.9 to 3.12. Name one: make MXNET_PYTHON=python3.11 ...")'
	$(MXNET_PYTHON) -m venv --clear .venvs/mxnet
	$(MXNET)/python -m pip install -q --upgrade pip setuptools
	$(MXNET)/python -m pip install -q -e '.[mxnet,test]'
	touch $@

.venvs/newest/ready: $(PACKAGING)
	$(PYTHON) -m venv --clear .venvs/newest
	$(NEWEST)/python -m pip install -q --upgrade pip setuptools
	$(NEWEST)/python -m pip install -q -e '.[test,lint]' $(TORCH) albumentations lightning accelerate
	touch $@

.venvs/torchvision/ready: $(PACKAGING)
	sh tools/system_packages.sh
	$(PYTHON) -m venv --clear .venvs/torchvision
	$(VISION)/python -m pip install -q --upgrade pip setuptools
	$(VISION)/python -m pip install -q -e '.[test,torchcodec]' $(TORCHVISION)
	touch $@

clean:
	rm -rf .venvs build dist *.egg-info gluon_records/native/*.so
