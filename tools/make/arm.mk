# The native tests on 64-bit Arm, under an emulator, from an x86-64 machine with Debian's packages.
ARM := $(CURDIR)/.venvs/arm
ARM_ROOT := $(ARM)/aarch64/root
ARM_RECIPES ?= 150
# The emulator is too slow for fuzzing and for the test with a time limit. test_library.py compiles
# a library for the machine's own processor.
ARM_TESTS ?= tests/native tests/compatibility --ignore tests/native/test_library.py \
	-m 'not hypothesis' -k 'not (mutated or too_long or opencv)'

.PHONY: test-arm arm-digests arm-pytest arm-build-x86_64 arm-build-aarch64

test-arm:
	$(MAKE) -j2 arm-digests arm-pytest

arm-digests: arm-build-x86_64 arm-build-aarch64
	cd build/arm/x86_64 && $(ARM)/x86_64/bin/python -m tests.native.digests record .. $(ARM_RECIPES)
	cd build/arm/aarch64 && $(ARM)/aarch64/bin/python -m tests.native.digests check ..

arm-pytest: arm-build-aarch64
	cd build/arm/aarch64 && $(ARM)/aarch64/bin/python -m pytest -q --timeout 1800 $(ARM_TESTS)

# Debian's arm64 Python asks for aarch64-linux-gnu-gcc, which here is the cross compiler.
arm-build-aarch64: export CPPFLAGS := -idirafter $(ARM_ROOT)/usr/include
arm-build-aarch64: export GLUON_RECORDS_PREFIX := $(ARM_ROOT)/usr

arm-build-x86_64 arm-build-aarch64: arm-build-%: .venvs/arm/ready
	mkdir -p build/arm/$* && cd build/arm/$* && rm -rf gluon_records tests tools
	cp -pR gluon_records tests tools README.md $(PACKAGING) build/arm/$*
	find build/arm/$*/gluon_records -name '*.so' -delete
	cd build/arm/$* && GLUON_RECORDS_NATIVE=1 CFLAGS='-Wall -Wextra -Werror' \
		$(ARM)/$*/bin/python setup.py -q build_ext --inplace

.venvs/arm/ready: tools/arm_environment.sh
	sh tools/arm_environment.sh $(PYTHON) $(ARM)
	touch $@
