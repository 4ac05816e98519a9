"""Why decoding is not on the GPU, and the command that cures it."""

import logging
import re
import subprocess
from importlib import metadata

from lfrig.core.child_python import python_command

INSTALL_CUDA = 'pip install ".[cuda]"'
_INSTALL_CUDA_12 = 'pip install "onnxruntime-gpu[cuda,cudnn]==1.23.*"'
_TRIAL = """
import logging
logging.basicConfig(level=logging.INFO, format="%(message)s")
logging.getLogger("lfrig.core").setLevel(logging.ERROR)
from lfrig.models.catalog import load_decoder
print(load_decoder("static-live").provider)
"""
_TRIAL_TIMEOUT_S = 300
# A pattern in what ONNX Runtime said, the cause, and the cure. The first that matches counts.
_CAUSES = (
    (
        r"insufficient ?driver|driver version is insufficient",
        "NVIDIA's driver is older than this CUDA needs",
        f"Update the driver, or run `{_INSTALL_CUDA_12}`, which is for CUDA 12.",
    ),
    (
        r"no ?kernel ?image|ARCH_MISMATCH|invalid ?device ?function",
        "this build has no code for the card; those for CUDA 13 drop Pascal and Volta",
        f"Run `{_INSTALL_CUDA_12}`, which is for CUDA 12.",
    ),
    (
        r"out of memory|ALLOC_FAILED",
        "the card's memory is full",
        "Close whatever `nvidia-smi` lists as using it.",
    ),
    (
        r"no CUDA-capable device|cudaErrorNoDevice",
        "the driver shows no card",
        "Check that `nvidia-smi` lists one, and that CUDA_VISIBLE_DEVICES does not hide it.",
    ),
    (
        r"No module named 'torch'",
        "PyTorch, which builds the graphs for the GPU, is missing",
        f"In lfrig's folder, run `{INSTALL_CUDA}`.",
    ),
    (
        r"cannot open shared object|LoadLibrary failed|Failed to load|which is missing|Require cuDNN",
        "NVIDIA's CUDA or cuDNN libraries are missing",
        f"In lfrig's folder, run `{INSTALL_CUDA}`.",
    ),
)


def clashing_packages() -> tuple[str, str] | None:
    """The cause and the cure, if several packages of ONNX Runtime have overwritten each other's files."""
    names = {str(each.metadata["Name"]).lower().replace("_", "-") for each in metadata.distributions()}
    found = sorted(name for name in names if re.fullmatch("onnxruntime(-(gpu|directml|openvino|qnn))?", name))
    if len(found) < 2:
        return None
    return (
        f"{' and '.join(found)} are both installed, and overwrite each other's files.",
        f'Run `pip uninstall -y {" ".join(found)}`, and then `pip install "onnxruntime-gpu[cuda,cudnn]"`.',
    )


def why_not_cuda() -> tuple[str, str]:
    """Try CUDA, and return why it fails and the cure. The trial's whole output goes to the log."""
    # In a process of its own, since ONNX Runtime gives its reasons only on the native error output.
    try:
        trial = subprocess.run(
            python_command(_TRIAL), capture_output=True, timeout=_TRIAL_TIMEOUT_S, check=False
        )
        said = (trial.stdout + trial.stderr).replace(b"\0", b"").decode(errors="replace")
    except subprocess.TimeoutExpired:
        said = f"The trial did not end in {_TRIAL_TIMEOUT_S} s."
    logging.getLogger(__name__).warning("A trial of CUDA said: %s", said.strip())
    return explain_cuda(said)


def explain_cuda(said: str) -> tuple[str, str]:
    """The cause and the cure, from the output of a trial."""
    for signs, cause, cure in _CAUSES:
        if re.search(signs, said, re.IGNORECASE):
            return f"CUDA fails: {cause}.", cure
    last_lines = " ".join(said.strip().splitlines()[-3:])[-300:]
    return (
        f"CUDA fails ({last_lines}).",
        f"Update NVIDIA's driver, and in lfrig's folder run `{INSTALL_CUDA}`.",
    )
