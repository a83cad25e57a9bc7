"""Choose the environment variables of the scoring subprocess, so that it is given no secret of the site."""

import os

from evaluation.runtime.local_context import CONFIG_PREFIX

# An operator lists further names here, separated by commas.
EXTRA_NAMES_SETTING = "MEDALIST_PASS_TO_VERIFIERS"

_NAMES = frozenset(
    {
        # The user, the programs, and the places for temporary files and caches.
        *("HOME", "USER", "LOGNAME", "PATH", "TMPDIR", "TEMP", "TMP", "MEDALIST_CACHE"),
        *("VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "CC", "CXX", "CPATH", "LIBRARY_PATH", "GLIBC_TUNABLES"),
        # The locale.
        *("LANG", "LANGUAGE", "TZ"),
        # The way to a model server.
        *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
        *("http_proxy", "https_proxy", "all_proxy", "no_proxy"),
        *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
        # The way to the engine that runs scoring programs.
        *("DOCKER_HOST", "DBUS_SESSION_BUS_ADDRESS"),
    }
)
_PREFIXES = (
    # Python, the loader and the locale.
    *("PYTHON", "LD_", "DYLD_", "MALLOC_", "LC_", "XDG_"),
    # Threads and compiled code.
    *("OMP_", "GOMP_", "KMP_", "MKL_", "OPENBLAS_", "BLIS_", "VECLIB_", "NUMEXPR_", "RAYON_"),
    *("NUMBA_", "NPY_", "ATEN_", "ONEDNN_", "DNNL_", "OPENCV_"),
    # GPUs.
    *("CUDA_", "CUBLAS_", "CUDNN_", "NVIDIA_", "NCCL_", "ROCM_", "ROCR_", "HIP_", "HSA_", "TRITON_"),
    # The sandbox, for scoring programs.
    "MEDALIST_SANDBOX_",
    # Models.
    *("TORCH", "PYTORCH_", "HF_", "HUGGINGFACE_", "TRANSFORMERS_", "TOKENIZERS_", "NLTK_"),
)
# A name with one of these words, such as HF_TOKEN, is not passed on for its prefix alone.
_SECRET_WORDS = frozenset({"TOKEN", "SECRET", "PASSWORD", "KEY", "CREDENTIALS"})


def verifier_environment() -> dict[str, str]:
    """Return the environment variables of this process that scoring code needs."""
    extra = {name.strip() for name in os.environ.get(EXTRA_NAMES_SETTING, "").split(",")}
    return {name: value for name, value in os.environ.items() if name in extra or _is_needed(name)}


def _is_needed(name: str) -> bool:
    if name in _NAMES or name.startswith(CONFIG_PREFIX):
        return True
    return name.startswith(_PREFIXES) and _SECRET_WORDS.isdisjoint(name.split("_"))
