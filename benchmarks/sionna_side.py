"""`mu-miso` in Sionna: TDL-A, regularised zero forcing, SINR and rate, in single precision."""

import torch
from sionna.phy import config
from sionna.phy.channel import cir_to_ofdm_channel, subcarrier_frequencies
from sionna.phy.channel.tr38901 import TDL
from sionna.phy.mimo import StreamManagement
from sionna.phy.ofdm import LMMSEPostEqualizationSINR, ResourceGrid, RZFPrecodedChannel

USERS = ANTENNAS = 4
SUBCARRIERS, SPACING_HZ, NOISE_W, POWER_W = 64, 156_250.0, 0.01, 1.0


class MuMiso:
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
