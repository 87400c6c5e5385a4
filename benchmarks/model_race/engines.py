"""Time one engine on one model, in a process of its own: engines.py ENGINE FOLDER THREADS."""

import json
import sys
import time
from pathlib import Path

import numpy as np

TOLERANCE = 1e-3  # Of the largest value: deep networks add up float32's rounding.


def tapeflow(folder, x, threads):
    import tapeflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    function = tf.saved_model.load(folder / "model").signatures["serving_default"]
    return lambda: next(iter(function(x=tf.constant(x)).values())).numpy()


def litert(folder, x, threads):
    from ai_edge_litert.interpreter import Interpreter

    engine = Interpreter(str(folder / "model.tflite"), num_threads=threads)
    engine.allocate_tensors()
    source, result = engine.get_input_details()[0]["index"], engine.get_output_details()[0]["index"]

    def call():
        engine.set_tensor(source, x)
        engine.invoke()
        return engine.get_tensor(result)

    return call


def openvino(folder, x, threads):
    sys.modules["openvino_telemetry"] = None  # It would try to send usage statistics.
    from openvino import Core

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    model = Core().compile_model(str(folder / "frozen.pb"), "CPU", settings)
    request = model.create_infer_request()
    return lambda: request.infer([x])[0]


ENGINES = {"tapeflow": tapeflow, "LiteRT": litert, "OpenVINO": openvino}


def recorded_call(folder):
    """The input, and TensorFlow's answer."""
    with np.load(folder / "calls.npz") as arrays:
        (answer,) = (arrays[name] for name in arrays if name.startswith("0/out/"))
        return arrays["0/in/x"], answer


def main(engine, folder, threads):
    x, answer = recorded_call(Path(folder))
    call = ENGINES[engine](Path(folder), x, int(threads))
    first_result = call()
    first = time.time()
    times, end = [], time.perf_counter() + 1
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    for result in (first_result, call()):
        bound = TOLERANCE * np.abs(answer).max()
        np.testing.assert_allclose(result, answer, rtol=0, atol=bound, strict=True)
    print(json.dumps({"first": first, "call": min(times)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
