"""YOLO's datasets: a text file of objects for each image, and usually a data.yaml."""
