"""The same work in Sionna, in single precision."""

import numpy as np
import torch
from sionna.phy import config
from sionna.phy.channel import cir_to_ofdm_channel, subcarrier_frequencies
from sionna.phy.channel.tr38901 import TDL
from sionna.phy.mimo import StreamManagement
from sionna.phy.ofdm import LMMSEPostEqualizationSINR, ResourceGrid, RZFPrecodedChannel
from sionna.sys import PFSchedulerSUMIMO

USERS = ANTENNAS = 4
SUBCARRIERS, SPACING_HZ, NOISE_W, POWER_W = 64, 156_250.0, 0.01, 1.0


class MuMiso:
    """`mu-miso`: TDL-A, regularised zero forcing, SINR and rate."""

    def __init__(self) -> None:
        torch.set_num_threads(1)
        config.seed = 0
        grid = ResourceGrid(1, SUBCARRIERS, SPACING_HZ, num_tx=1, num_streams_per_tx=USERS)
        streams = StreamManagement(torch.ones(USERS, 1, dtype=torch.int32).numpy(), USERS)
        self._taps = TDL("A", 300e-9, 2.5e9, num_rx_ant=USERS, num_tx_ant=ANTENNAS)
        self._frequencies_hz = subcarrier_frequencies(SUBCARRIERS, SPACING_HZ)
        self._precode, self._sinr = RZFPrecodedChannel(grid, streams), LMMSEPostEqualizationSINR(grid, streams)

    @torch.no_grad()
    def slot(self, batch: int) -> torch.Tensor:
        """Sum rates in bit/s: [batch]."""
        channel = cir_to_ofdm_channel(self._frequencies_hz, *self._taps(batch, 1, 1e3))
        channel = channel.reshape(batch, USERS, 1, 1, ANTENNAS, 1, SUBCARRIERS)
        power_w = torch.full((batch, 1, USERS, 1, SUBCARRIERS), POWER_W / USERS)
        precoded = self._precode(channel, power_w, alpha=NOISE_W * USERS / POWER_W)
        # With whitening, interference would count twice for users with one antenna.
        sinr = self._sinr(precoded, torch.tensor(NOISE_W), interference_whitening=False)
        return SPACING_HZ * torch.log2(1 + sinr).reshape(batch, -1).sum(1)


class Sectors:
    """One slot of Sionna SYS on a fixed channel [S, U, D, A]. Each station has U / S users, in order."""

    def __init__(self, channel: np.ndarray, power_w: float, noise_w: float) -> None:
        torch.set_num_threads(1)
        stations, users, subcarriers, _ = channel.shape
        self._each, self._power_w, self._noise_w = users // stations, power_w / subcarriers, noise_w
        self._channel = torch.tensor(channel).permute(1, 0, 3, 2)[None, :, None, :, :, None, :].contiguous()
        grid = ResourceGrid(1, subcarriers, 15e3, num_tx=stations, num_streams_per_tx=self._each)
        streams = StreamManagement(np.repeat(np.eye(stations, dtype=int), self._each, 0), self._each)
        self._scheduler = PFSchedulerSUMIMO(self._each, subcarriers, 1, batch_size=[1, stations])
        self._precode, self._sinr = RZFPrecodedChannel(grid, streams), LMMSEPostEqualizationSINR(grid, streams)
        self._last_rate = torch.ones(1, stations, self._each)

    @torch.no_grad()
    def slot(self) -> torch.Tensor:
        """The sum of log2(1 + SINR)."""
        stations = self._channel.shape[3]
        users = torch.arange(stations * self._each)
        gain = self._channel[0, users, 0, users // self._each, :, 0].abs().square().sum(1)  # [U, D]
        achievable = torch.log2(1 + gain * self._power_w / self._noise_w).reshape(1, stations, self._each, -1)
        chosen = self._scheduler(self._last_rate, achievable.mT[:, :, None])  # [1, S, 1, D, U / S, 1]
        power_w = chosen[..., 0].permute(0, 1, 4, 2, 3) * self._power_w
        precoded = self._precode(self._channel, power_w, alpha=self._noise_w / self._power_w)
        sinr = self._sinr(precoded, torch.tensor(self._noise_w), interference_whitening=False)
        self._last_rate = torch.log2(1 + sinr).sum((1, 2, 4)).reshape(1, stations, self._each)
        return self._last_rate.sum()
