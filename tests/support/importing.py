from meerkatctl.manifests.reading import read_manifests
from meerkatctl.manifests.writing import render


def manifest_of(conversion):
    text = render(conversion.document({"source": "tests"}))
    read_manifests({"imported": text}, {})
    return text
