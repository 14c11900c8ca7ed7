"""The work of the `kerasssl zoo` commands, and entries as the ONNX files that other commands run."""
