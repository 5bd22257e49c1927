"""The engine that runs on a CUDA card. Import it only after `devices.require_card`."""
