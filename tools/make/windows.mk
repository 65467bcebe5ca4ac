# Windows from Linux: a wheel by mingw-w64, the tests under Wine, and a check of the C for MSVC.
# The default integer of NumPy 1 has 32 bits on Windows, which makes it the harder test.
WINDOWS_NUMPY ?= numpy==1.26.4 opencv-python-headless==4.11.0.86
# Left out: long sweeps, and most of what only starts more workers. Each takes seconds under Wine.
WINDOWS_TESTS ?= tests/windows tests/compatibility tests/datasets tests/caching tests/convert \
	tests/cli tests/inspect tests/base tests/test_recordio.py tests/tars tests/fields/test_outlines.py \
	tests/storage/test_local.py tests/storage/test_cache_anywhere.py \
	$(patsubst %,tests/records/test_%.py,catalog filenames index) \
	$(patsubst %,tests/loading/test_%.py,buckets loader mixing order ragged skip) \
	$(patsubst %,tests/native/test_%.py,bindings canvases kernels) \
	-k '(not opencv or test_open_files or test_large_files) and not any_one_injury \
	and not every_instruction_set'

WINDOWS := $(CURDIR)/.venvs/windows
WINDOWS_PIP := $(WINDOWS)/tools/bin/python -m pip install -q --no-compile --only-binary :all: \
	--platform win_amd64 --python-version 3.11
WINDOWS_SOURCES := $(sort $(shell find gluon_records/native/src -name '*.c'))
WINDOWS_OBJECTS := $(WINDOWS_SOURCES:gluon_records/native/src/%.c=build/windows/objects/%.o)
WINDOWS_CPPFLAGS := -DGR_LIBDEFLATE -DPy_LIMITED_API=0x030B0000 \
	-isystem $(WINDOWS)/python/include -isystem $(WINDOWS)/python/Library/include
MINGW := x86_64-w64-mingw32-gcc
# Python gets Microsoft's C runtime, which comes with it, in the place of Wine's.
WINE = WINEPREFIX=$(WINDOWS)/wine WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml,winedbg.exe=' \
	LC_ALL=C.UTF-8 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= wine

.PHONY: test-windows wheel-windows check-msvc windows-packages

# The tests run beside the installed wheel, not the sources. Python under Wine needs pipes.
test-windows: check-msvc wheel-windows
	rm -rf build/windows/checkout
	$(WINDOWS_PIP) --no-deps --target build/windows/checkout build/windows/repaired/*.whl
	cp -R tests tools pyproject.toml build/windows/checkout
	cd build/windows/checkout && bash -o pipefail -c ": | PYTHONPATH=Z:$$PWD $(WINE) \
		$(WINDOWS)/python/python.exe -m pytest -q -n 2 $(WINDOWS_TESTS) 2>&1 | cat"

# delvewheel puts libjpeg-turbo and libdeflate inside, under private names.
wheel-windows: build/windows/_core.pyd
	cd build/windows && rm -rf source plain repaired && mkdir source
	cp -R gluon_records README.md $(PACKAGING) build/windows/source
	cd build/windows && export PATH=$(WINDOWS)/tools/bin:$$PATH \
		&& GLUON_RECORDS_NATIVE=skip pip wheel -q --no-deps --no-build-isolation -w plain ./source \
		&& wheel unpack -d plain plain/*.whl && rm plain/*.whl \
		&& cp _core.pyd plain/*/gluon_records/native \
		&& cp -R $(WINDOWS)/python/licenses plain/*/*.dist-info \
		&& sed -i -e 's/^Tag: .*/Tag: cp311-abi3-win_amd64/' -e '/Purelib/s/true/false/' plain/*/*/WHEEL \
		&& wheel pack -d plain plain/* \
		&& delvewheel repair --add-path $(WINDOWS)/python/Library/bin -w repaired plain/*.whl
	mkdir -p dist && cp build/windows/repaired/*.whl dist

# Linked with the C runtime that Python uses, UCRT, so that both see one errno.
build/windows/_core.pyd: $(WINDOWS_OBJECTS)
	$(MINGW) -shared -s -o $@ $^ $(WINDOWS)/python/python3.dll \
		$(WINDOWS)/python/Library/bin/jpeg8.dll $(WINDOWS)/python/Library/bin/deflate.dll \
		-nodefaultlibs -Wl,--start-group -lmingw32 -lgcc -lmingwex -lucrt -lkernel32 -Wl,--end-group

# GCC cannot align the stack to 32 bytes on Windows, yet spills AVX registers as if it had.
build/windows/objects/%.o: gluon_records/native/src/%.c $(WINDOWS)/ready | windows-packages
	@mkdir -p $(@D)
	$(MINGW) -std=gnu11 -O3 -ffp-contract=off -Wa,-muse-unaligned-vector-move -Wall -Wextra -Werror \
		-D_UCRT -DMS_WIN64 $(WINDOWS_CPPFLAGS) -MMD -MP -c $< -o $@

-include $(WINDOWS_OBJECTS:.o=.d)

check-msvc: $(WINDOWS)/ready windows-packages
	sh tools/check_msvc.sh $(WINDOWS_CPPFLAGS)

windows-packages:
	sh tools/windows_packages.sh

$(WINDOWS)/ready: tools/make/windows.mk | windows-packages
	rm -rf $(WINDOWS)
	CONDA_SUBDIR=win-64 $(PYTHON) tools/wheels/fetch.py $(WINDOWS)/python python=3.11
	$(PYTHON) -m venv $(WINDOWS)/tools
	$(WINDOWS)/tools/bin/python -m pip install -q --upgrade pip setuptools wheel delvewheel
	$(WINDOWS_PIP) --target $(WINDOWS)/python/Lib/site-packages $(WINDOWS_NUMPY) 'chardet>=7.7,<8' \
		aiohttp colorama fsspec hypothesis OpenEXR pillow portalocker psutil pytest pytest-timeout \
		pytest-xdist PyYAML threadpoolctl tqdm
	$(WINE) winecfg -v win10
	touch $@
