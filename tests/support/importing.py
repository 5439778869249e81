from meerkatctl.manifests.reading import read_manifests


def manifest_of(conversion):
    text = conversion.manifest({"source": "tests"})
    read_manifests({"imported": text}, {})
    return text
