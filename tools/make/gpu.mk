# One report from a machine with a GPU, which may have no network. So it makes no environment.
.PHONY: gpu-report

gpu-report:
	$(PYTHON) tools/gpu_report.py $(PHOTOS) $(ARGS)
