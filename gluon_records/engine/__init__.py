"""Making batches: read, plan, submit and finish. Begin with route.py."""
