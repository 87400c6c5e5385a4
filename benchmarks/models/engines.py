"""Each engine's usual way to load the two models. Run by compare.py, as one process per engine."""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parents[2] / "examples" / "pretrained"


def tapeflow_model(name, folder):
    sys.path.insert(0, str(EXAMPLES))
    if name == "minilm":
        from minilm import Encoder

        return Encoder(folder)
    from resnet import ResNet

    return ResNet(folder)


def torch_model(name, folder):
    """It takes the same arrays as tapeflow's, so pictures have their channels last in memory."""
    import torch

    if name == "minilm":
        from transformers import BertModel

        inner = BertModel.from_pretrained(folder, add_pooling_layer=False)
    else:
        import timm

        inner = timm.create_model("resnet18", checkpoint_path=folder / "model.safetensors")
        inner = inner.to(memory_format=torch.channels_last)

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = inner

        def forward(self, x, mask=None):
            if mask is None:
                return self.inner(x.permute(0, 3, 1, 2))
            states = self.inner(input_ids=x.long(), attention_mask=mask.long()).last_hidden_state
            return torch.nn.functional.normalize((states * mask[:, :, None]).sum(1))

    return Model().eval()


def load_tapeflow(name, folder, work):
    model = tapeflow_model(name, folder)
    return lambda *arrays: model(*arrays).numpy()


def load_pytorch(name, folder, work):
    import torch

    model = torch_model(name, folder)
    return torch.inference_mode()(lambda *arrays: model(*map(torch.from_numpy, arrays)).numpy())


def load_onnx(path):
    import onnxruntime

    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [each.name for each in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))[0]


ENGINES = {
    "tapeflow": load_tapeflow,
    "PyTorch": load_pytorch,
    "ONNX Runtime, PyTorch's export": lambda name, _, work: load_onnx(work / f"{name}-torch.onnx"),
    "ONNX Runtime, our export": lambda name, _, work: load_onnx(work / f"{name}.onnx"),
}


def median_seconds(run, arrays, budget):
    run(*arrays)
    times = []
    while len(times) < 3 or sum(times) < budget:
        start = time.perf_counter()
        run(*arrays)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main(engine, name, folder, work, budget):
    work = Path(work)
    arrays = [np.load(path) for path in sorted(work.glob(f"{name}-input-*.npy"))]
    single = [each[:1] for each in arrays]
    run = ENGINES[engine](name, Path(folder), work)
    run(*single)
    first = time.time()
    seconds = [median_seconds(run, each, float(budget)) for each in (single, arrays)]
    np.save(work / "output.npy", run(*arrays))
    print(json.dumps([first, *seconds]))


if __name__ == "__main__":
    main(*sys.argv[1:])
