# What a user gets: the demonstrations, the wheel and the API reference.
.PHONY: demo demo-detector wheel wheel-tools test-wheel docs

demo: system-packages
	$(MAKE) extension-mxnet
	$(MXNET)/python tools/train_gluon.py $(ARGS)

demo-detector: extension-torchvision
	$(VISION)/python tools/train_detector.py $(ARGS)

# Python 3.11 and later make one wheel that serves them all. For the two older ones, name them:
# make wheel PYTHON=python3.9
WHEEL_ENV := .venvs/wheel-$(shell $(PYTHON) -c 'import sys; print(sys.implementation.cache_tag)')
WHEEL_PREFIX := $(CURDIR)/.venvs/wheel-libraries
WHEEL_CC := $(WHEEL_PREFIX)/bin/x86_64-conda-linux-gnu-gcc

# All that `wheel` needs from the network.
wheel-tools: $(WHEEL_ENV)/ready .venvs/wheel-libraries/ready

# Debian's Python.h includes a file from /usr/include, where this compiler does not look.
wheel: wheel-tools
	rm -rf build/wheel
	CC=$(WHEEL_CC) LDSHARED='$(WHEEL_CC) -shared -Wl,--strip-debug' CPPFLAGS='-idirafter /usr/include' \
		GLUON_RECORDS_NATIVE=1 GLUON_RECORDS_ABI3=1 GLUON_RECORDS_PREFIX=$(WHEEL_PREFIX) \
		$(WHEEL_ENV)/bin/python -m build --quiet --no-isolation --outdir build/wheel
	PATH="$(CURDIR)/$(WHEEL_ENV)/bin:$(WHEEL_PREFIX)/bin:$(WHEEL_PREFIX)/x86_64-conda-linux-gnu/bin:$$PATH" \
		AUDITWHEEL_PLAT=manylinux2014_x86_64 \
		$(WHEEL_ENV)/bin/python tools/wheels/bundle.py $(WHEEL_PREFIX) build/wheel/*.whl dist
	cp build/wheel/*.tar.gz dist

test-wheel: wheel extension .venvs/torchvision/ready
	$(if $(filter-out $(PYTHON),$(MXNET_PYTHON)),$(MAKE) wheel PYTHON=$(MXNET_PYTHON))
	$(NEWEST)/python -m pytest -q tests/wheel/check_wheel.py $(ARGS)

docs: .venvs/docs/ready
	GLUON_RECORDS_NATIVE=0 .venvs/docs/bin/sphinx-build -q -E -W --keep-going \
		tools/api_reference build/api

$(WHEEL_ENV)/ready:
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install -q --upgrade auditwheel build setuptools wheel
	touch $@

# conda-forge's compiler links against glibc 2.17, whatever the system has.
.venvs/wheel-libraries/ready: tools/wheels/fetch.py
	rm -rf $(@D)
	$(PYTHON) tools/wheels/fetch.py $(@D) gcc_linux-64 sysroot_linux-64=2.17 'patchelf>=0.19'
	touch $@

.venvs/docs/ready: $(PACKAGING)
	$(MXNET_PYTHON) -m venv --clear $(@D)
	GLUON_RECORDS_NATIVE=skip $(@D)/bin/python -m pip install -q -e '.[mxnet,docs]'
	touch $@
