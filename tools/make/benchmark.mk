# The benchmark, and the environments of its peers.
RELEASE := 8dbf020

.PHONY: bench bench-peers

bench: .venvs/mxnet/ready .venvs/torchvision/ready .venvs/dali/ready .venvs/release/ready
	sh tools/system_packages.sh
	GLUON_RECORDS_NATIVE=1 $(MXNET)/python setup.py -q build_ext --inplace
	GLUON_RECORDS_NATIVE=1 $(VISION)/python setup.py -q build_ext --inplace
	$(MXNET)/python tools/benchmark.py $(ARGS)

# The optional peer of `bench`, which has to be compiled.
bench-peers: .venvs/ffcv/ready

# A plain folder, which the benchmark puts on PYTHONPATH. Without git or the commit, it is missing.
.venvs/release/ready: .venvs/mxnet/ready
	sh tools/system_packages.sh
	rm -rf $(@D) && mkdir -p $(@D)
	-git archive -o $(@D)/source.tar $(RELEASE) gluon_records tools README.md $(PACKAGING) \
		&& cd $(@D) && tar -xf source.tar && rm source.tar \
		&& GLUON_RECORDS_NATIVE=1 $(MXNET)/python setup.py -q build_ext --inplace && touch ready

# DALI is not there for every system. The benchmark then shows it as missing.
.venvs/dali/ready:
	$(PYTHON) -m venv --clear .venvs/dali
	-.venvs/dali/bin/python -m pip install -q nvidia-dali-cuda120 numpy psutil && touch $@

.venvs/ffcv/ready: $(PACKAGING)
	@pkg-config opencv4 libturbojpeg || { echo "FFCV is compiled, and needs:" \
		"apt install pkg-config libopencv-dev libturbojpeg0-dev"; false; }
	$(PYTHON) -m venv --clear .venvs/ffcv
	.venvs/ffcv/bin/python -m pip install -q -e . $(TORCH) ffcv numba pillow psutil
	touch $@
