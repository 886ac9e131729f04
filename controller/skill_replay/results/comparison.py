"""The one model of a comparison."""

from typing import Literal

Arm = Literal["baseline", "candidate"]
ARMS: tuple[Arm, ...] = ("baseline", "candidate")
