"""What training minimises. None of these makes the host wait for the device."""

import torch
from torch.nn import functional


def hinge(scores: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
    """Return each row's hinge losses against the other classes, summed as in one-vs-one."""
    shortfalls = 1 + scores - scores.gather(1, classes[:, None])
    return shortfalls.relu().scatter(1, classes[:, None], 0.0).sum(1)


def logistic(scores: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
    return functional.cross_entropy(scores, classes, reduction="none")


def contrastive(features: torch.Tensor, temperature: float) -> torch.Tensor:
    """Return the log loss of picking each row's partner, half a batch away, by its cosine."""
    # Centred, as the features of the final kernel are.
    directions = functional.normalize(features - features.mean(0))
    places = torch.arange(len(features), device=features.device)
    cosines = (directions @ directions.T).masked_fill(places[:, None] == places, -torch.inf)
    return functional.cross_entropy(cosines / temperature, places.roll(len(features) // 2))


HEADS = {"hinge": hinge, "logistic": logistic}
