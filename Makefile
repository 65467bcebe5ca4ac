# Each target makes the virtual environments that it needs, under .venvs.
PYTHON ?= python3
# MXNet needs Python 3.12 or older, and NumPy 1.23 needs 3.11 or older.
MXNET_PYTHON ?= $(shell for python in $(PYTHON) python3.11 python3.10 python3.9; do \
	$$python -c 'import sys; sys.exit(sys.version_info >= (3, 12))' 2>/dev/null \
	&& echo $$python && exit; done; echo $(PYTHON))
MUTATIONS ?= 100000
RECIPES ?= 10000
# One more than two cores, since many tests wait.
WORKERS ?= 3
# For the CPU build, set PIP_EXTRA_INDEX_URL=https://download.pytorch.org/whl/cpu
TORCH ?= torch==2.13.0
TORCHVISION ?= torch==2.14.1 torchvision==0.29.1 timm
# These two ask for opencv-python, which would overwrite the headless OpenCV. So they are installed
# without their requirements, and what their loaders import is named here.
GLUONCV ?= gluoncv==0.10.5.post0
GLUONCV_NEEDS ?= autocfg 'pandas<2.2' 'scipy<1.12' yacs
ULTRALYTICS ?= ultralytics==8.4.190
ULTRALYTICS_NEEDS ?= requests

MXNET := $(CURDIR)/.venvs/mxnet/bin
NEWEST := $(CURDIR)/.venvs/newest/bin
VISION := $(CURDIR)/.venvs/torchvision/bin
PACKAGING := setup.cfg setup.py pyproject.toml
# The extension is left to `extension`, so that it is compiled once.
INSTALL = GLUON_RECORDS_NATIVE=skip $(@D)/bin/python -m pip install -q

# Hundreds of tests start Python, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

LIGHT := -m "not heavy and not install and not slow"
LEDGER := build/ledger
# For the tests of URLs. pip: moto and aiohttp. conda: MinIO and nginx.
SERVERS ?= pip
CHOSEN_SERVERS := $(if $(filter conda,$(SERVERS)),servers)
PYTEST := -m pytest -q -n $(WORKERS) --dist worksteal -p tests.ledger --ledger=$(LEDGER) \
	--servers=$(SERVERS)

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
	cp -R gluon_records tests tools docs *.md $(PACKAGING) build/$(1)
	cd build/$(1) && GLUON_RECORDS_NATIVE=1 CC=gcc LDFLAGS='$(2)' \
		CFLAGS='$(2) -fno-wrapv -g -Wall -Wextra -Werror' \
		$(NEWEST)/python setup.py -q build_ext --inplace --force
endef

.DEFAULT_GOAL := demo
include $(wildcard tools/make/*.mk)

.PHONY: test test-all test-linux test-mxnet test-torch test-vision test-device lint
.PHONY: sanitize race fuzz extension system-packages servers clean

# Each quick test once: MXNet's environment runs what PyTorch's has skipped.
test:
	rm -rf $(LEDGER)
	$(MAKE) -j3 extension lint
	$(MAKE) test-torch ARGS='$(LIGHT)'
	$(MAKE) test-mxnet ARGS='$(LIGHT) --not-passed=anywhere'
	$(NEWEST)/python -m tests.ledger $(LEDGER) --later timm torchcodec torchvision ultralytics

# In turn, since they share the build folder and the cores.
test-all: test-linux
	$(MAKE) test-windows
	$(MAKE) test-arm

# Then each test in the other environment, on MinIO and nginx, and all that is slow or heavy.
test-linux: test
	$(MAKE) -j2 $(patsubst %,.venvs/%/ready,torchvision turboloader spdl) \
		fuzz MUTATIONS=4000 RECIPES=500
	$(MAKE) test-torch test-mxnet SERVERS=conda ARGS=--not-passed=here
	$(MAKE) test-vision
	$(VISION)/python $(PYTEST) --not-passed=anywhere
	$(NEWEST)/python -m tests.ledger $(LEDGER)
	$(MAKE) docs test-wheel

test-torch: extension $(CHOSEN_SERVERS)
	$(NEWEST)/python $(PYTEST) $(ARGS)

# The tests of installation make their own environment, so once is enough.
test-mxnet: extension $(CHOSEN_SERVERS)
	$(MXNET)/python -c 'import gluon_records.gluon, gluoncv'
	$(MXNET)/python $(PYTEST) -m 'not install' $(ARGS)

# In an environment of its own, because torchvision needs PyTorch's CUDA build.
test-vision: test-device
	$(VISION)/python -c 'import timm'
	$(VISION)/python $(PYTEST) tests/transforms/foreign tests/transforms/test_beside_ultralytics.py
	$(VISION)/python $(PYTEST) tests/compatibility tests/test_docs.py tests/test_tools.py \
		-k 'torchvision or recipes'

test-device: extension-torchvision
	$(VISION)/python -c 'import torchvision.io, torchcodec.decoders'
	$(VISION)/python $(PYTEST) tests/torch/test_device.py tests/test_docs.py -k 'device or gpu'

lint: .venvs/newest/ready
	$(NEWEST)/ruff check .
	$(NEWEST)/ruff format --check .
	$(NEWEST)/mypy

sanitize: fuzz race servers
	$(SANITIZED) -m pytest -q -m 'not install' --servers=conda

# The decoders report every damaged file on stderr, so that is shown only after a failure.
fuzz: extension
	$(call sanitized_copy,sanitized,$(SANITIZERS))
	$(SANITIZED) -m tests.native.parity $(RECIPES)
	$(SANITIZED) -m tests.fuzz $(MUTATIONS) 2>fuzz.log || { tail -n 80 fuzz.log; false; }

# ThreadSanitizer needs addresses that are not randomised, and no thread of BLAS.
race: .venvs/newest/ready
	$(call sanitized_copy,race,-fsanitize=thread)
	cd build/race && PYTHONPATH=$$PWD OPENBLAS_NUM_THREADS=1 \
		TSAN_OPTIONS=halt_on_error=1:suppressions=tests/native/races.supp \
		setarch -R env LD_PRELOAD="$$(gcc -print-file-name=libtsan.so)" \
		$(NEWEST)/python -m tests.native.races

# MinIO and nginx, for `test-linux` and for `bench ARGS="--work remote"`.
servers:
	sh tools/test_servers.sh

system-packages:
	sh tools/system_packages.sh

# In turn, since the two share one build where they have the same Python.
extension: extension-mxnet .venvs/newest/ready
	$(MAKE) extension-newest

# Unlike an installation, this fails if the extension cannot be built.
extension-%: .venvs/%/ready system-packages
	GLUON_RECORDS_NATIVE=1 .venvs/$*/bin/python setup.py -q build_ext --inplace

.venvs/mxnet/ready: $(PACKAGING)
	@$(MXNET_PYTHON) -c 'import sys; sys.exit(sys.version_info >= (3, 13) and \
		"MXNet needs Python 3.9 to 3.12. Name one: make MXNET_PYTHON=python3.11 ...")'
	$(MXNET_PYTHON) -m venv --clear .venvs/mxnet
	$(INSTALL) --upgrade pip setuptools
	$(INSTALL) -e '.[mxnet,test]' $(GLUONCV_NEEDS)
	$(INSTALL) --no-deps $(GLUONCV)
	touch $@

.venvs/newest/ready: $(PACKAGING)
	$(PYTHON) -m venv --clear .venvs/newest
	$(INSTALL) --upgrade pip setuptools
	$(INSTALL) -e '.[test,lint,parquet]' $(TORCH) albumentations lightning accelerate transformers \
		datasets ray webdataset
	touch $@

.venvs/torchvision/ready: $(PACKAGING)
	$(PYTHON) -m venv --clear .venvs/torchvision
	$(INSTALL) --upgrade pip setuptools
	$(INSTALL) -e '.[test,torchcodec]' $(TORCHVISION) $(ULTRALYTICS_NEEDS) webdataset
	$(INSTALL) --no-deps $(ULTRALYTICS)
	touch $@

clean:
	rm -rf .venvs build dist *.egg-info gluon_records/native/*.so
