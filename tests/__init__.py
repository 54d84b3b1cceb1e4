import os

# Mirrors of Hugging Face ask for a timeout of decades, which overflows in httpcore2 2.19 as it connects.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 0)) > 86_400:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "86400"
