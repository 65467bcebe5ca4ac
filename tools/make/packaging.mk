# What a user gets: the demonstration, the wheel and the API reference.
.PHONY: demo

demo: .venvs/mxnet/ready
	$(MXNET)/python tools/train_gluon.py $(ARGS)
