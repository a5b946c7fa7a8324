"""The linear test model behind LitServe: `python litserve_app.py FOLDER PORT`.

It shares no code with the attacker. FOLDER holds `weights.npy`, and gets a byte in `seen` for each
image that arrives.
"""

import base64
import io
import sys
from pathlib import Path

import litserve
import numpy as np
from PIL import Image

MEAN, STD = np.array([0.4, 0.5, 0.6]), np.array([0.2, 0.3, 0.4])


class Classifier(litserve.LitAPI):
    def setup(self, device):
        self.weights = np.load(self.folder / "weights.npy")

    def decode_request(self, request):
        if "inputs" in request:
            (tensor,) = request["inputs"]
            planes = np.reshape(tensor["data"], tensor["shape"])
            return "tensor", planes.transpose(0, 2, 3, 1) * STD + MEAN
        if "upload" in request:
            form, files = "list", [request["upload"].file]
        else:
            form = request["form"]
            files = [io.BytesIO(base64.b64decode(each["b64"])) for each in request["images"]]
        return form, np.stack([np.asarray(Image.open(file)) for file in files]) / 255

    def predict(self, decoded):
        form, images = decoded
        with (self.folder / "seen").open("ab") as seen:
            seen.write(b"." * len(images))
        if (images.min(axis=(1, 2, 3)) > 0.99).any():
            raise RuntimeError("it cannot bear white")
        return form, np.einsum("nhwc,khwc->nk", images - 0.5, self.weights)

    def encode_response(self, output):
        form, logits = output
        if form == "tensor":
            tensor = {"shape": logits.shape, "datatype": "FP64", "data": logits.ravel().tolist()}
            return {"model_name": "linear", "outputs": [{"name": "logits", **tensor}]}
        scores = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        least = 0.05 if form == "confident" else 0
        lists = [
            [{"label": f"c{c}", "score": row[c]} for c in np.argsort(-row)[:3] if row[c] >= least]
            for row in scores
        ]
        return lists[0] if form == "list" else {"results": lists[:1] if form == "first" else lists}


if __name__ == "__main__":
    api = Classifier()
    api.folder = Path(sys.argv[1])
    litserve.LitServer(api, accelerator="cpu").run(
        "127.0.0.1",
        sys.argv[2],
        log_level="error",
        generate_client_file=False,
        api_server_worker_type="thread",
    )
