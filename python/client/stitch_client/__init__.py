"""Rewards from `stitch serve`, for TRL, verl and other trainers."""

from stitch_client.client import Client, Verdict
from stitch_client.replies import Reply
from stitch_client.rewards import NullRewardError, OnNull, TrlReward
from stitch_client.transport import StitchError, UnavailableError

__all__ = [
    "Client",
    "NullRewardError",
    "OnNull",
    "Reply",
    "StitchError",
    "TrlReward",
    "UnavailableError",
    "Verdict",
]
