# The benchmark, and the environments of its peers.
PEERS := $(patsubst %,.venvs/%/ready,dali turboloader spdl)

.PHONY: bench bench-readme bench-detection bench-captions bench-peers

# With AGAINST=COMMIT, our loaders also run on that commit, in turns with this checkout.
bench: extension-mxnet extension-torchvision $(PEERS)
	$(MXNET)/python tools/benchmark.py $(ARGS) $(if $(AGAINST),--against '$(AGAINST)')

# Rewrites the figures in README.md and docs/performance.md, and docs/benchmark.png.
bench-readme: servers
	$(MAKE) bench ARGS="$(PHOTOS) --work costs cliffs cores remote headline --seconds 1.2 --update-docs $(ARGS)"

# Rewrites the table of detection in docs/performance.md. COCO is a folder in COCO's layout.
bench-detection: extension-mxnet extension-torchvision .venvs/dali/ready
	$(MXNET)/python tools/benchmark.py $(COCO) --work detection --seconds 1 --update-docs $(ARGS)

# Rewrites the tables of captions and tar shards in docs/performance.md.
bench-captions: extension-mxnet extension-torchvision .venvs/dali/ready
	$(MXNET)/python tools/benchmark.py $(PHOTOS) --work captions shards --seconds 1.5 --update-docs $(ARGS)

# The optional peer of `bench`, which has to be compiled.
bench-peers: .venvs/ffcv/ready

# These three are not there for every system. The benchmark then shows them as missing.
.venvs/dali/ready:
	$(PYTHON) -m venv --clear .venvs/dali
	-.venvs/dali/bin/python -m pip install -q nvidia-dali-cuda120 numpy psutil && touch $@

.venvs/turboloader/ready:
	$(PYTHON) -m venv --clear $(@D)
	-$(INSTALL) -e . turboloader==2.39.0 psutil && touch $@

# SPDL decodes with the system's FFmpeg.
.venvs/spdl/ready:
	-command -v ffmpeg >/dev/null || { root=$$([ $$(id -u) = 0 ] || echo sudo); \
		$$root apt-get update -qq && $$root apt-get install -y -qq --no-install-recommends ffmpeg; }
	$(PYTHON) -m venv --clear $(@D)
	-$(INSTALL) -e . spdl==0.8.0 psutil \
		&& $(@D)/bin/python -c 'import spdl.io.utils as u; u.get_ffmpeg_versions()' && touch $@

.venvs/ffcv/ready: $(PACKAGING)
	@pkg-config opencv4 libturbojpeg || { echo "FFCV is compiled, and needs:" \
		"apt install pkg-config libopencv-dev libturbojpeg0-dev"; false; }
	$(PYTHON) -m venv --clear .venvs/ffcv
	$(INSTALL) -e . $(TORCH) ffcv numba pillow psutil
	touch $@
