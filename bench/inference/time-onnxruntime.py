"""Times a graph of ours in Python's onnxruntime, on one thread: time-onnxruntime.py GRAPH TOKENS"""
import os
import statistics
import sys
import time

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
places = numpy.arange(int(sys.argv[2]), dtype=numpy.int64)[None]
inputs = {"input_ids": places + 2000, "position_ids": places, "token_type_ids": places * 0}
times = []
for _ in range(100):
    started = time.perf_counter()
    session.run(None, inputs)
    times.append(time.perf_counter() - started)
print(f"The cross-encoder's graph in Python's onnxruntime {onnxruntime.__version__}: {1000 * statistics.median(times):.1f} ms.")
