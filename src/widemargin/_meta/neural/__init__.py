"""`DeepKernelSVC`. Only `estimator` and `inputs` can be imported without PyTorch."""
