"""Disables the usage reporting of Recount's dependencies, in this process and in its child processes."""

import os
import sys

OPT_OUT_VARIABLES = {
    # ONNX Runtime: usage events and a persistent device id.
    "ORT_DISABLE_TELEMETRY": "1",
    # huggingface_hub, hf_xet, transformers, kernels and gradio_client: events and user-agent details.
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # datasets: a request that counts each load.
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "GRADIO_ANALYTICS_ENABLED": "False",
}


def disable_telemetry() -> None:
    os.environ.update(OPT_OUT_VARIABLES)
    # These libraries read their variable on import, which a calling program may have done already.
    if constants := sys.modules.get("huggingface_hub.constants"):
        vars(constants)["HF_HUB_DISABLE_TELEMETRY"] = True
    if config := sys.modules.get("datasets.config"):
        vars(config)["HF_UPDATE_DOWNLOAD_COUNTS"] = False
    if onnxruntime := sys.modules.get("onnxruntime"):
        onnxruntime.disable_telemetry_events()
