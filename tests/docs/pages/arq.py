from tests.docs.harness.blocks import ROOT


def interpreter():
    return ROOT / ".venv-arq/bin/python"
