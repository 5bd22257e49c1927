"""The engine that runs on a CUDA GPU. Import it only after `devices.require_gpu`."""
