"""svm-train's flags."""

import math
from dataclasses import dataclass, field

from widemargin._cli.programs.shell import ProgramError, UsageError, number, split_options
from widemargin._formats.libsvm.model import SVM_TYPES

C_SVC, NU_SVC, ONE_CLASS, EPSILON_SVR, NU_SVR = range(5)
LINEAR, POLYNOMIAL, GAUSSIAN, SIGMOID, PRECOMPUTED = range(5)

_WHOLE = {"s": "svm", "t": "kernel", "d": "degree", "h": "shrinking", "b": "probability"}
_REAL = {"g": "gamma", "r": "coef0", "c": "C", "n": "nu", "p": "epsilon", "m": "cache", "e": "tol"}


@dataclass
class Settings:
    svm: int = C_SVC
    kernel: int = GAUSSIAN
    degree: int = 3
    gamma: float = 0  # stands for 1 / the highest index
    coef0: float = 0.0
    C: float = 1
    nu: float = 0.5
    epsilon: float = 0.1
    cache: float = 100.0
    tol: float = 0.001
    shrinking: int = 1
    probability: int = 0
    weights: dict[int, float] = field(default_factory=dict)
    folds: int = 0
    is_quiet: bool = False

    @property
    def svm_type(self) -> str:
        return SVM_TYPES[self.svm]

    @property
    def has_classes(self) -> bool:
        return self.svm in (C_SVC, NU_SVC)

    def say(self, text: str) -> None:
        if not self.is_quiet:
            print(text)

    def check(self) -> None:
        """The messages are LIBSVM's, which scripts may look for."""
        svm, kernel = self.svm, self.kernel
        faults = {
            "unknown svm type": svm not in range(5),
            "unknown kernel type": kernel not in range(5),
            "gamma < 0": kernel in (POLYNOMIAL, GAUSSIAN, SIGMOID) and self.gamma < 0,
            "degree of polynomial kernel < 0": kernel == POLYNOMIAL and self.degree < 0,
            "degree of polynomial kernel >= 2^31": kernel == POLYNOMIAL and self.degree >= 2**31,
            "cache_size <= 0": self.cache <= 0,
            "eps <= 0": self.tol <= 0,
            "C <= 0": svm in (C_SVC, EPSILON_SVR, NU_SVR) and self.C <= 0,
            "nu <= 0 or nu > 1": svm in (NU_SVC, ONE_CLASS, NU_SVR) and not 0 < self.nu <= 1,
            "p < 0": svm == EPSILON_SVR and self.epsilon < 0,
            "shrinking != 0 and shrinking != 1": self.shrinking not in (0, 1),
            "probability != 0 and probability != 1": self.probability not in (0, 1),
            "weight <= 0": svm == C_SVC and min(self.weights.values(), default=1) <= 0,
            "weight is not finite": svm == C_SVC and math.inf in self.weights.values(),
        }
        for message, holds in faults.items():
            if holds:
                raise ProgramError(f"ERROR: {message}")


def read_settings(words: list[str]) -> tuple[Settings, list[str]]:
    """Return the settings, and the words after the flags."""
    options, rest = split_options(words, {**dict.fromkeys([*_WHOLE, *_REAL, "w", "v"], 1), "q": 0})
    settings = Settings()
    for flag, *values in options:
        letter = flag[1]
        if letter == "q":
            settings.is_quiet = True
            continue
        value = number(flag, values[0])
        if letter == "w":
            label = int(number("the class after -w", flag[2:]))
            settings.weights[label] = settings.weights.get(label, 1) * value
        elif letter == "v":
            settings.folds = int(value)
            if settings.folds < 2:
                raise UsageError("n-fold cross validation: n must >= 2")
        elif letter in _WHOLE:
            setattr(settings, _WHOLE[letter], int(value))
        else:
            setattr(settings, _REAL[letter], value)
    if not rest:
        raise UsageError
    settings.check()
    return settings, rest
