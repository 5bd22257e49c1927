"""LinearSVC, LinearSVR and what goes with them."""
